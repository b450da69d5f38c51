package remote

import (
	"bufio"
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/offstage-dev/offstage/protocol"
)

// maxReply is the maximum size in bytes of a status, a screenshot or an event.
const maxReply = 256 << 20

// site holds the URL and token of a broker's HTTP API.
type site struct{ url, token string }

// open sends a request and returns the body of the response. A failure that may be temporary, such as a broker
// that is being replaced, has the code Unavailable.
func (s site) open(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := http.DefaultClient.Do(request)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		err = fmt.Errorf("%w; trust its authority, on Linux by naming that certificate in SSL_CERT_FILE", errors.Unwrap(err))
	} else if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return nil, protocol.Errorf(protocol.Unavailable, "cannot reach the broker at %s: %v", s.url, err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var refusal protocol.Error
	if json.NewDecoder(io.LimitReader(response.Body, protocol.MaxRequest)).Decode(&refusal) != nil || refusal.Code == "" {
		return nil, protocol.Errorf(protocol.Unavailable, "%s answered %s, which no broker does; check --url", s.url, response.Status)
	}
	return nil, &refusal
}

func (s site) fetch(ctx context.Context, method, path string, body any) ([]byte, error) {
	reply, err := s.open(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	content, err := io.ReadAll(io.LimitReader(reply, maxReply))
	if err != nil {
		return nil, protocol.Errorf(protocol.Unavailable, "the answer from %s broke off: %v", s.url, err)
	}
	return content, nil
}

// call is like fetch, but decodes the JSON response into a T.
func call[T any](ctx context.Context, s site, method, path string, body any) (result T, err error) {
	content, err := s.fetch(ctx, method, path, body)
	if err == nil && json.Unmarshal(content, &result) != nil {
		err = protocol.Errorf(protocol.Unavailable, "%s does not answer as a broker does; check --url", s.url)
	}
	return result, err
}

// subscribe opens the broker's event stream. No event that happens after it returns is missed. The returned
// function calls handle for each event until the stream ends.
func (s site) subscribe(ctx context.Context, query url.Values) (follow func(handle func(protocol.Event)), err error) {
	stream, err := s.open(ctx, http.MethodGet, "/v1/events?"+query.Encode(), nil)
	return func(handle func(protocol.Event)) {
		defer stream.Close()
		lines := bufio.NewScanner(stream)
		for lines.Buffer(nil, maxReply); lines.Scan(); {
			var event protocol.Event
			if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok && json.Unmarshal(data, &event) == nil {
				handle(event)
			}
		}
	}, err
}
