package httpd

import (
	"fmt"
	"net/http"

	"github.com/offstage-dev/offstage/internal/system/peer"
)

// Conn returns the connection on which a request came.
func Conn(r *http.Request) peer.Conn {
	return peer.Parse(fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)), r.RemoteAddr)
}

// Sender returns the user of this machine who sent a request over loopback, or "" if none is known to have.
func Sender(r *http.Request) peer.User {
	conn := Conn(r)
	if !conn.Remote.Addr().IsLoopback() {
		return ""
	}
	user, _ := conn.Owner()
	return user
}
