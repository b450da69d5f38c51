// Package bridge lets offstaged stand in for Chromium's executable. A tool that launches it with
// --remote-debugging-pipe is joined to the browser of the lease that the tool runs under.
//
// Some tools limit what they do in a browser that they attach to rather than launch. For example, @playwright/mcp then
// neither reports downloads nor applies its own options. Through the bridge it believes that it launched the browser,
// and does both.
package bridge

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/protocol"
)

// timeout limits how long it may take to close the browser's tabs afterwards.
const timeout = time.Minute

// IsLaunch reports whether args are those with which a tool launches Chromium.
func IsLaunch(args []string) bool {
	return slices.Contains(args, "--remote-debugging-pipe") && strings.HasPrefix(args[0], "--") &&
		slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--user-data-dir=") })
}

// Main relays CDP until the tool or the browser hangs up, and returns the exit status.
func Main() int {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "offstaged:", err)
		return 1
	}
	return 0
}

func run() error {
	address := os.Getenv("OFFSTAGE_CDP_WS")
	switch {
	case runtime.GOOS == "windows":
		return errors.New("it cannot stand in for Chromium on Windows; have the tool attach to OFFSTAGE_CDP_URL instead")
	case address == "":
		return errors.New("it was launched as Chromium, but OFFSTAGE_CDP_WS is not set; start the tool with `offstage run --browser`")
	}
	if err := relay(address); err != nil {
		return err
	}
	// The tool believes that it has closed the browser, so its next launch must not find the old tabs.
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if isRetained(ctx) {
		return nil
	}
	return devtools.With(ctx, address, (*devtools.Conn).Tidy)
}

// isRetained reports whether the lease's browser is retained, in which case its tabs may hold the login.
func isRetained(ctx context.Context) bool {
	broker, err := client.Connect(ctx, client.Options{Name: "offstaged as Chromium", NoStart: true})
	if err != nil {
		return false
	}
	defer broker.Close()
	status, _ := broker.Status(ctx)
	return slices.ContainsFunc(status.Surfaces, func(s protocol.Surface) bool {
		return s.Retained && fmt.Sprint(s.Lease) == os.Getenv("OFFSTAGE_LEASE")
	})
}

func relay(address string) error {
	// A browser on demand may have to be queued for. The broker and the tool both limit that wait.
	browser, response, err := websocket.Dial(context.Background(), address, nil) //nolint:bodyclose // the library closes it
	if refusal := new(protocol.Error); err != nil && response != nil && json.NewDecoder(response.Body).Decode(refusal) == nil {
		return refusal
	} else if err != nil {
		return devtools.Unreachable(err)
	}
	defer func() { _ = browser.CloseNow() }()
	browser.SetReadLimit(-1)

	// Chromium reads commands from descriptor 3 and writes to descriptor 4. A NUL ends each message.
	ended := make(chan error, 2)
	go func() { ended <- sendCommands(browser, os.NewFile(3, "the command pipe")) }()
	go func() { ended <- sendReplies(os.NewFile(4, "the reply pipe"), browser) }()
	return <-ended
}

func sendCommands(browser *websocket.Conn, pipe io.Reader) error {
	for commands := bufio.NewReader(pipe); ; {
		command, err := commands.ReadBytes(0)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// If this fails the connection has ended, and sendReplies says why once it has passed on the last reply.
		_ = browser.Write(context.Background(), websocket.MessageText, command[:len(command)-1])
	}
}

func sendReplies(pipe io.Writer, browser *websocket.Conn) error {
	for {
		_, reply, err := browser.Read(context.Background())
		if websocket.CloseStatus(err) == websocket.StatusNormalClosure {
			return nil
		} else if err != nil {
			return fmt.Errorf("the connection to the leased browser ended: %w", err)
		}
		if _, err := pipe.Write(append(reply, 0)); err != nil {
			return err
		}
	}
}
