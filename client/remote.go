package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"strings"

	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/frozen"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// proxyConn is the connection to a local offstaged process that forwards our requests to a remote broker over HTTP.
type proxyConn struct {
	io.ReadCloser
	io.WriteCloser
	process *os.Process // nil if it did not start
}

func (s proxyConn) Close() error {
	err := errors.Join(s.WriteCloser.Close(), s.ReadCloser.Close())
	if s.process != nil {
		frozen.Dismiss(s.process) // a suspended one would stay for ever, and so would its request in the queue
	}
	return err
}

func connectRemote(ctx context.Context, options Options) (*Client, error) {
	u, err := url.Parse(options.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(options.URL, "?#") {
		return nil, errors.New("the broker's URL must be http or https, with no query or password, such as https://browsers.example.com")
	}
	exe, err := options.exe()
	if err != nil {
		return nil, err
	}
	c := shim.Command(shim.RemoteRole, strings.TrimSuffix(options.URL, "/"))
	cmd := &exec.Cmd{Path: exe, Args: append([]string{exe}, c.Args[1:]...), Env: append(c.Env, "OFFSTAGE_TOKEN="+options.Token)}
	theirIn, ourOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	ourIn, theirOut, err := os.Pipe()
	if err == nil {
		cmd.Stdin, cmd.Stdout = theirIn, theirOut
		err = proc.StartDetached(cmd)
	}
	_, _ = theirIn.Close(), theirOut.Close()
	link := proxyConn{ourIn, ourOut, cmd.Process}
	if err != nil {
		_ = link.Close()
		return nil, fmt.Errorf("cannot start %s: %w", exe, err)
	}
	go func() { _ = cmd.Wait() }()
	return handshake(ctx, link, frozen.Broker{Where: options.URL, Helper: cmd.Process.Pid}, options.Name)
}
