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

	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
)

// standIn is the link to the offstaged that speaks HTTP for us.
type standIn struct {
	io.ReadCloser
	io.WriteCloser
}

func (s standIn) Close() error { return errors.Join(s.WriteCloser.Close(), s.ReadCloser.Close()) }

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
	link := standIn{ourIn, ourOut}
	if err != nil {
		_ = link.Close()
		return nil, fmt.Errorf("cannot start %s: %w", exe, err)
	}
	go func() { _ = cmd.Wait() }()
	return greet(ctx, link, options.URL, options.Name)
}
