package web

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// maxAsks is the maximum number of requests for help that are sent to the page.
const maxAsks = 100

// help is the part of the state that a page needs even while it is hidden.
type help struct {
	Asking int   `json:"asking"`
	Asks   []ask `json:"asks"` // the oldest ones
}

// ask is a request for help.
type ask struct {
	ID      int64   `json:"id"`
	Leases  []int64 `json:"leases"`
	Message string  `json:"message"`
	Client  int     `json:"client,omitempty"`
	Asked   int64   `json:"asked"`
	Expires int64   `json:"expires,omitempty"`
}

func helpOf(status protocol.Status) help {
	h := help{Asking: len(status.Asks), Asks: []ask{}}
	for _, a := range status.Asks[:min(len(status.Asks), maxAsks)] {
		// A message is shown whole and keeps its lines, because it is the person's instructions.
		var lines []string
		for line := range strings.Lines(strings.TrimSpace(a.Message)) {
			lines = append(lines, text.Safe(strings.TrimRight(line, "\r\n")))
		}
		h.Asks = append(h.Asks, ask{
			ID: a.ID, Leases: a.Leases, Message: strings.Join(lines, "\n"), Client: a.Client, Asked: millis(a.AskedAt), Expires: millis(a.ExpiresAt),
		})
	}
	return h
}

func (s *server) answer(w http.ResponseWriter, r *http.Request) {
	id, err := strconv.ParseInt(r.PathValue("ask"), 10, 64)
	if err != nil {
		httpd.Fail(w, protocol.Errorf(protocol.BadRequest, "%.40q names no request for help", r.PathValue("ask")))
		return
	}
	answer := protocol.Answer{Lease: id}
	if err = readFields(w, r, wire.Into{"declined": &answer.Declined, "reply": &answer.Reply}); err == nil {
		err = s.broker.Answer(r.Context(), answer)
	}
	httpd.Reply(w, nil, err)
}
