package control

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"testing"

	"github.com/offstage-dev/offstage/internal/shim/jsonrpc"
)

// The rounds are for the race detector, because only some of them accept the connection after Exit has begun.
func TestABrokerThatConnectsAsAShimExitsGetsTheCauseOrIsDisconnected(t *testing.T) {
	dir := t.TempDir()
	for range 300 {
		listener, err := net.Listen("unix", address(dir))
		if err != nil {
			t.Fatal(err)
		}
		s := &Server{dir: filepath.Join(dir, "shim"), listeners: []net.Listener{listener}, exiting: make(chan struct{})}
		s.period, s.endPeriod = context.WithCancel(context.Background())
		go s.accept(listener)
		conn, err := net.Dial("unix", address(dir))
		if err != nil {
			t.Fatal(err)
		}
		exited := make(chan struct{})
		go func() { s.Exit(errors.New("it was stopped")); close(exited) }()

		var cause string
		client := jsonrpc.NewClient(conn)
		if err := client.Call("Shim1.AwaitExit", None{}, &cause); IsAnswer(err) || err == nil && cause != "it was stopped" {
			t.Errorf("got the cause %q and the error %v", cause, err)
		}
		_ = client.Close()
		<-exited
	}
}
