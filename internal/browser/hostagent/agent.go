package hostagent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// direct is an HTTP client that never reuses a connection, so that a dial error proves that the request was not sent.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// agent is a client for a host agent's HTTP API.
type agent struct{ endpoint, token string }

// refusal is an error response from the host agent: any status other than 2xx.
type refusal struct {
	status  int
	Code    string `json:"error"`
	Message string `json:"message"`
}

// Unwrap returns the cause of a failed start, if the host agent is another offstage. It reads the message because
// the contract's other codes each cover more than one of these causes.
func (r *refusal) Unwrap() error {
	if r.Code == "surface_start_timeout" {
		return browser.ErrLate
	}
	return browser.RecoverCause(r.Message, profile.ErrInUse, browser.ErrNoDesktop, chromium.ErrNoSandbox, browser.ErrLate)
}

func (r *refusal) Error() string {
	summary := fmt.Sprintf("the host agent answered %d %s", r.status, text.Clip(r.Code, 80))
	switch {
	case r.status == http.StatusUnauthorized:
		return summary + "; check OFFSTAGE_HOST_TOKEN"
	case r.status == http.StatusNotFound:
		return strings.TrimSpace(summary) + " with no browser; check --host-endpoint"
	case r.Message != "":
		return summary + ": " + text.Clip(r.Message, 1000)
	}
	return summary
}

func (a agent) call(ctx context.Context, method, path string, body, result any) error {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, a.endpoint+"/browser-surface/"+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := direct.Do(request)
	if err != nil {
		return fmt.Errorf("the host agent does not answer: %w", err)
	}
	defer response.Body.Close()
	reply := json.NewDecoder(io.LimitReader(response.Body, protocol.MaxRequest))
	if response.StatusCode/100 != 2 {
		refused := &refusal{status: response.StatusCode}
		_ = reply.Decode(refused) // some have no body
		return refused
	}
	if result != nil && reply.Decode(result) != nil {
		return errors.New("the host agent's answer is not a JSON object; check --host-endpoint")
	}
	return nil
}

// remove sends a DELETE request. It treats 404 as success, because the resource is already gone.
func (a agent) remove(ctx context.Context, path string) error {
	err := a.call(ctx, http.MethodDelete, path, nil, nil)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusNotFound {
		return nil
	}
	return err
}

// answers reports whether the host agent is up. The contract has no health route, so it requests a route that does not
// exist and expects a client error.
func (a agent) answers(ctx context.Context) bool {
	refused, ok := errors.AsType[*refusal](a.call(ctx, http.MethodGet, "", nil, nil))
	return ok && refused.status < http.StatusInternalServerError
}

// launchedNothing reports whether the error from a POST proves that the host started no browser.
func launchedNothing(err error) bool {
	refused, answered := errors.AsType[*refusal](err)
	failed, _ := errors.AsType[*net.OpError](err)
	// A 5xx without an error code may come from a proxy, so it does not show what the host did.
	return answered && (refused.Code != "" || refused.status < http.StatusInternalServerError) || failed != nil && failed.Op == "dial"
}
