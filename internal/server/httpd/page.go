package httpd

import (
	"net/http"
	"strings"

	"github.com/offstage-dev/offstage/protocol"
)

// CheckHost refuses a host name that an attacker's DNS could have pointed at the broker. Any name is safe
// over TLS, because the client has checked it against the certificate.
func CheckHost(r *http.Request) error {
	if IsLiteralHost(r.Host) || r.TLS != nil || IsPublic(r) && strings.EqualFold(r.Host, Base(r).Host) {
		return nil
	}
	return protocol.Errorf(protocol.NotYours, "the page is not served under the name %.80q; use the broker's address, or give the broker that name as --public-url", r.Host)
}

// ReplyPicture is like Reply, but the body is a PNG or JPEG image.
func ReplyPicture(w http.ResponseWriter, picture []byte, err error) {
	if err != nil {
		Fail(w, err)
		return
	}
	w.Header().Set("Content-Type", http.DetectContentType(picture))
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(picture)
}
