package httpd

import (
	"net/http"
	"time"

	"github.com/offstage-dev/offstage/internal/util/unread"
)

// limitWrites disconnects a client that does not read a reply in time, or whose unread reply must be dropped
// to stay within unread.Limit.
func limitWrites(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(limitedWriter{w}, r) })
}

type limitedWriter struct{ http.ResponseWriter }

// Unwrap lets a ResponseController flush and hijack the connection.
func (w limitedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w limitedWriter) Write(data []byte) (int, error) {
	control := http.NewResponseController(w.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(ClientTimeout))
	defer unread.Hold(data, func() { _ = control.SetWriteDeadline(time.Now()) })()
	return w.ResponseWriter.Write(data)
}
