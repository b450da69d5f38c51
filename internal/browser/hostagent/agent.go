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

	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

// direct keeps no connection, so that a failure to connect shows that a request was never sent.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// agent is the host's end of the contract.
type agent struct{ endpoint, token string }

// refusal is any answer but a 2xx.
type refusal struct {
	status  int
	Code    string `json:"error"`
	Message string `json:"message"`
}

func (r *refusal) Error() string {
	said := fmt.Sprintf("the host agent answered %d %s", r.status, text.Clip(r.Code, 80))
	switch {
	case r.status == http.StatusUnauthorized:
		return said + "; check OFFSTAGE_HOST_TOKEN"
	case r.status == http.StatusNotFound:
		return said + "with no browser; check --host-endpoint"
	case r.Message != "":
		return said + ": " + text.Clip(r.Message, 1000)
	}
	return said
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

// remove deletes something. What the host does not know has gone.
func (a agent) remove(ctx context.Context, path string) error {
	err := a.call(ctx, http.MethodDelete, path, nil, nil)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusNotFound {
		return nil
	}
	return err
}

// answers says whether the host is up. The contract has no route for that, so this asks for one that is not there.
func (a agent) answers(ctx context.Context) bool {
	refused, ok := errors.AsType[*refusal](a.call(ctx, http.MethodGet, "", nil, nil))
	return ok && refused.status < http.StatusInternalServerError
}

// launchedNothing says whether a failed POST is known to have left no browser.
func launchedNothing(err error) bool {
	refused, answered := errors.AsType[*refusal](err)
	failed, _ := errors.AsType[*net.OpError](err)
	// A proxy's 5xx has no code, and says nothing of the host.
	return answered && (refused.Code != "" || refused.status < http.StatusInternalServerError) || failed != nil && failed.Op == "dial"
}
