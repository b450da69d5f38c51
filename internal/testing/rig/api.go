package rig

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/protocol"
)

// API is a client for a broker's HTTP API.
type API struct {
	protocol.HTTP
	Client *http.Client
	r      *Rig
}

// API asks the running broker for its URL and token, and returns a client that uses them.
func (r *Rig) API() API {
	r.t.Helper()
	a, c := API{r: r, Client: http.DefaultClient}, r.Client()
	defer c.Close()
	Check(r.t, c.Call(r.Context(), "http", nil, &a.HTTP))
	return a
}

// Try sends a request such as "GET /v1/status" with the broker's token. The headers are alternating names and values.
// It returns status 0 if there is no response. It never fails the test, so any goroutine may call it.
func (a API) Try(ctx context.Context, route, body string, headers ...string) (status int, reply string) {
	method, path, _ := strings.Cut(route, " ")
	return Fetch(ctx, a.Client, method, a.URL+path, body, append([]string{"Authorization", "Bearer " + a.Token}, headers...)...)
}

// Expect is like Try, but fails the test unless the response has the given status.
func (a API) Expect(status int, route, body string, headers ...string) string {
	a.r.t.Helper()
	got, reply := a.Try(a.r.Context(), route, body, headers...)
	Equal(a.r.t, fmt.Sprintf("the status of %s, answered %s,", route, reply), got, status)
	return reply
}

// Take takes a lease over HTTP. The lease is kept alive by its TTL.
func (a API) Take(body string, headers ...string) protocol.Grant {
	a.r.t.Helper()
	return Decode[protocol.Grant](a.r.t, a.Expect(http.StatusOK, "POST /v1/leases", body, headers...))
}

// Fetch is like Try, but takes any URL and sends no token.
func Fetch(ctx context.Context, client *http.Client, method, url, body string, headers ...string) (status int, reply string) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Close = true
	for header := range slices.Chunk(headers, 2) {
		if request.Header.Set(header[0], header[1]); header[0] == "Host" {
			request.Host = header[1]
		}
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}
