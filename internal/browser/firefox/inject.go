package firefox

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// Firefox's debugging server is the only one that can be told to listen on a Unix socket. The shim uses it once, to run
// the agent.

//go:embed agent.js
var agentSource string

const (
	// socketPause is the time between attempts to reach the debugging server. Firefox announces it before it listens.
	socketPause = 10 * time.Millisecond
	// socketTimeout is how long Firefox has to start that server. It says nothing if a policy forbids the server.
	socketTimeout = 90 * time.Second
)

var errNoServer = errors.New("it did not start its debugging server; if the policy DisableDeveloperTools forbids that, ask your administrator to allow it")

// agentSettings are the Settings of agent.js.
type agentSettings struct {
	Agent      string   `json:"agent"`
	BiDi       string   `json:"bidi"`
	Marionette string   `json:"marionette"`
	StateFile  string   `json:"stateFile"`
	Login      string   `json:"login"`
	Extensions []string `json:"extensions"`
}

// debuggerPacket has the fields that inject needs from any of the server's replies and events.
type debuggerPacket struct {
	From, Type, Error, Message, ExceptionMessage string
	HasException                                 bool
	ProcessDescriptor                            struct{ Actor string }
	Process                                      struct{ ConsoleActor string }
}

type debugger struct{ conn net.Conn }

// inject runs the agent in the Firefox whose debugging server will listen at socket.
func inject(ctx context.Context, socket string, settings agentSettings) error {
	conn, err := awaitSocket(ctx, socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = os.Remove(socket) // nobody needs the server again
	d := debugger{conn}
	if _, err := d.await("root", ""); err != nil { // its greeting
		return err
	}
	reply, err := d.ask("root", "getProcess", map[string]any{"id": 0}, "")
	if err == nil {
		reply, err = d.ask(reply.ProcessDescriptor.Actor, "getTarget", map[string]any{}, "")
	}
	if err == nil {
		reply, err = d.ask(reply.Process.ConsoleActor, "evaluateJSAsync", map[string]any{"text": bootstrap(settings)}, "evaluationResult")
	}
	if err == nil && reply.HasException {
		err = differs(reply.ExceptionMessage)
	}
	return err
}

// bootstrap returns a script that runs the agent in a sandbox, which outlasts every window.
func bootstrap(settings agentSettings) string {
	given, _ := json.Marshal(settings)
	source, _ := json.Marshal(fmt.Sprintf("%s\nmain(%s);", agentSource, given))
	return fmt.Sprintf(`Cu.evalInSandbox(%s, Cu.Sandbox(Services.scriptSecurityManager.getSystemPrincipal(),
		{ wantGlobalProperties: ["ChromeUtils", "IOUtils"], freshCompartment: true, invisibleToDebugger: true }))`, source)
}

func awaitSocket(ctx context.Context, path string) (net.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, socketTimeout, errNoServer)
	defer cancel()
	for {
		if conn, err := net.Dial("unix", path); err == nil {
			return conn, nil
		}
		select {
		case <-time.After(socketPause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// ask sends a request to an actor, and returns that actor's next packet of the given type. A reply's type is "".
func (d debugger) ask(actor, method string, request map[string]any, replyType string) (debuggerPacket, error) {
	if actor == "" { // no reply would come
		return debuggerPacket{}, differs("its debugging server named nobody to ask for " + method)
	}
	request["to"], request["type"] = actor, method
	if err := writeJSON(d.conn, request); err != nil {
		return debuggerPacket{}, ErrClosed
	}
	return d.await(actor, replyType)
}

func (d debugger) await(actor, packetType string) (debuggerPacket, error) {
	for {
		var p debuggerPacket
		text, err := ReadPacket(d.conn)
		_ = json.Unmarshal(text, &p) // an event may use one of the names for something else
		switch {
		case err != nil:
			return p, ErrClosed
		case p.Error != "":
			return p, differs(fmt.Sprintf("its debugging server answered %s: %s", p.Error, p.Message))
		case p.From == actor && p.Type == packetType:
			return p, nil
		}
	}
}
