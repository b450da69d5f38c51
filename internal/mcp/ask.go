package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	defaultAskTimeout = 10 * time.Minute
	maxAskTimeout     = 24 * time.Hour
	// progressInterval is well under the time after which hosts give up on a silent call.
	progressInterval = 5 * time.Second
	// restartPause gives a broker that is restarting time to come back.
	restartPause = 200 * time.Millisecond
)

type askArgs struct {
	Message        string  `json:"message" jsonschema:"What the person should do, and where, in a sentence or two. They have not seen your conversation."`
	Lease          string  `json:"lease,omitempty" jsonschema:"The number or name of the offstage lease to show. Usually leave it out: the default is your desktop and your browsers."`
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty" jsonschema:"How long to wait (default 600)."`
}

func (s *server) addAskTool(to *sdk.Server) {
	addTool(to, sdk.Tool{
		Name: "ask_human",
		Description: "Ask a person to take over your desktop or browser for a step that you cannot or should not do, such as a CAPTCHA, a " +
			"password or a one-time code. It waits until they are done or decline, and returns their reply. They see the request on " +
			"offstage's live page, so first tell the user to open that with: offstage ui",
	}, s.ask)
}

func (s *server) ask(ctx context.Context, call *sdk.CallToolRequest, args askArgs) (reply, error) {
	if strings.TrimSpace(args.Message) == "" {
		return nil, errors.New("message is empty. Say what the person should do")
	}
	timeout := defaultAskTimeout
	if args.TimeoutSeconds > 0 {
		timeout = seconds(args.TimeoutSeconds, maxAskTimeout)
	}
	defer reportProgress(ctx, call, timeout)()
	deadline := time.Now().Add(timeout)
	answer, err := s.askOnce(ctx, args, deadline)
	for errors.Is(err, client.ErrLost) && pause(ctx, restartPause) == nil { // a broker forgets its requests when it restarts
		if err = protocol.WaitTimeout; time.Now().Before(deadline) {
			answer, err = s.askOnce(ctx, args, deadline)
		}
	}
	if errors.Is(err, protocol.WaitTimeout) {
		return nil, fmt.Errorf("nobody answered within %s. Tell the user what you need, and that offstage ui shows your screen; then ask again", timeout)
	} else if err != nil {
		return nil, err
	}
	outcome := "The person is done. Look at the screen again before you go on, because they may have changed it."
	if answer.Declined {
		outcome = "The person declined. Do not ask again for the same thing."
	}
	if answer.Reply != "" {
		outcome += " Their reply:\n" + answer.Reply
	}
	return sayf("%s", outcome), nil
}

// askOnce uses a connection of its own, because closing it withdraws the request.
func (s *server) askOnce(ctx context.Context, args askArgs, deadline time.Time) (answer protocol.Answer, err error) {
	c, err := client.Connect(ctx, s.Broker)
	if err != nil {
		return answer, err
	}
	defer c.Close()
	request := protocol.AskRequest{Message: args.Message, TimeoutMS: max(1, time.Until(deadline).Milliseconds())}
	events, err := c.Watch(ctx, protocol.WatchRequest{Own: true})
	if err == nil {
		request.Leases, err = s.leasesToShow(ctx, c, args.Lease)
	}
	if err == nil {
		err = c.Call(ctx, "ask", request, &answer)
	}
	if errors.Is(err, client.ErrLost) {
		for event := range events {
			if event.Event == protocol.EventStopping { // asking again would start the broker that the user has just stopped
				return answer, errors.New("the user stopped offstage before anyone answered. Ask them in the conversation instead")
			}
		}
	}
	if errors.Is(err, protocol.NoLease) {
		err = fmt.Errorf("%w. Ask again without lease, to offer your own desktop and browsers", err)
	}
	return answer, err
}

// leasesToShow returns the lease that the model named. By default it returns the server's own, and those of the other
// processes that its host started, such as a browser's MCP server.
func (s *server) leasesToShow(ctx context.Context, c *client.Client, named string) (leases []int64, err error) {
	if named != "" {
		id, err := run.FindLease(ctx, c, named)
		return []int64{id}, err
	}
	status, err := c.Status(ctx)
	own, host := s.desk.grant.Load(), findHost()
	for _, l := range slices.Concat(status.Leases, status.BrowserLeases) {
		if own != nil && l.Lease == own.Lease || host != 0 && (l.Client == host || slices.Contains(proc.Ancestors(l.Client), host)) {
			leases = append(leases, l.Lease)
		}
	}
	slices.Sort(leases)
	leases = slices.Compact(leases)
	return leases[max(0, len(leases)-lease.MaxAskLeases):], err
}

// reportProgress tells a client that has asked for progress that the call is still alive, until stop is called.
func reportProgress(ctx context.Context, call *sdk.CallToolRequest, total time.Duration) (stop func()) {
	token := call.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for waited := time.Duration(0); ; waited += progressInterval {
			_ = call.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{
				ProgressToken: token, Progress: waited.Seconds(), Total: total.Seconds(), Message: "Waiting for a person; offstage ui shows the request",
			})
			if pause(ctx, progressInterval) != nil {
				return
			}
		}
	}()
	return func() { cancel(); <-stopped }
}
