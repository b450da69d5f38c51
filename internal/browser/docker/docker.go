// Package docker is the allocator that runs each browser in a container, through
// the Engine API of Docker or Podman. The engine's labels are its only state.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/image"
)

// Options are the allocator's settings.
type Options struct {
	Host       string // the engine's address, or "" for the usual one
	Owner      string // tells this broker's containers and volumes from another's
	Image      string
	Port       int    // where the image serves CDP
	ProfileDir string // where the image keeps its profile
	Network    string // "" for the engine's default
	Memory     int64  // bytes, or 0 for no limit
	CPUs       float64
	Env        []string // more variables for the container, as NAME=VALUE
	Args       []string // more flags for the browser

	StartTimeout time.Duration
}

// Allocator is a [browser.Allocator].
type Allocator struct {
	opts   Options
	host   browser.Host
	engine *client.Client
	unmade image.Unmade
	unused sync.Map // the ids of failed starts that made their profile's volume

	open     context.Context // ends with Close
	close    context.CancelFunc
	watchers sync.WaitGroup
}

// Open does not wait for the engine: without it a broker can still lend desktops, and say what is wrong.
func Open(opts Options, host browser.Host) (*Allocator, error) {
	address := Address(opts.Host)
	if !onThisMachine(address) {
		return nil, fmt.Errorf("the Docker engine at %s is not on this machine, whose loopback is the only way to its browsers; run the broker beside it", address)
	}
	engine, err := client.New(client.WithTLSClientConfigFromEnv(), client.WithHost(address))
	if err != nil {
		return nil, fmt.Errorf("--docker-host: %w", err)
	}
	a := &Allocator{opts: opts, host: host, engine: engine}
	a.open, a.close = context.WithCancel(context.Background())
	for _, s := range host.Known {
		if s.Ref != "" {
			a.watch(s)
		}
	}
	return a, nil
}

// Address is the engine's, given Options.Host.
func Address(host string) string { return cmp.Or(host, client.DefaultDockerHost) }

func onThisMachine(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "unix" || u.Scheme == "npipe" ||
		u.Scheme == "tcp" && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()))
}

// Close lets go of the containers.
func (a *Allocator) Close() {
	a.close()
	a.watchers.Wait()
	_ = a.engine.Close()
}

// failed words an error of the engine's.
func (a *Allocator) failed(doing string, err error) error {
	if client.IsErrConnectionFailed(err) {
		return fmt.Errorf("the Docker engine cannot be reached; start it, or name another with DOCKER_HOST: %w", err)
	}
	return fmt.Errorf("the Docker engine could not %s: %w", doing, err)
}

// ours matches what this broker made, and has each of the labels.
func (a *Allocator) ours(labels ...string) client.Filters {
	return client.Filters{}.Add("label", append(labels, image.OwnerLabel+"="+a.opts.Owner)...)
}

// List includes containers that have ended but have yet to be removed.
func (a *Allocator) List(ctx context.Context) ([]browser.Surface, error) {
	return a.list(ctx, image.SurfaceLabel)
}

func (a *Allocator) list(ctx context.Context, label string) ([]browser.Surface, error) {
	found, err := a.engine.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: a.ours(label)})
	if err != nil {
		return nil, a.failed("list containers", err)
	}
	var all []browser.Surface
	for _, c := range found.Items {
		all = append(all, browser.Surface{ID: c.Labels[image.SurfaceLabel], Profile: c.Labels[image.ProfileLabel], Handle: browser.Handle{Ref: c.ID}})
	}
	return all, nil
}

// Stop goes by the labels, so it also finds the container of a start that was cut short.
func (a *Allocator) Stop(ctx context.Context, s browser.Surface) error {
	if a.unmade.Take(s) {
		return nil
	}
	found, err := a.list(ctx, image.SurfaceLabel+"="+s.ID)
	for _, s := range found {
		err = errors.Join(err, a.remove(ctx, s))
	}
	if err == nil {
		a.dropUnused(ctx, s)
	}
	return err
}

func (a *Allocator) remove(ctx context.Context, s browser.Surface) error {
	// The engine is asked for the port: one that was stored may be another browser's by now.
	c, err := a.inspect(ctx, s.Ref)
	if s.Endpoint = a.endpoint(c); s.Endpoint != "" {
		image.Quit(ctx, s, func(ctx context.Context) { _ = a.awaitExit(ctx, s.Ref) })
	}
	if err == nil && s.Profile != "" {
		_, err = a.engine.ContainerStop(ctx, s.Ref, client.ContainerStopOptions{})
	}
	if err == nil {
		// The volumes that go with it are the nameless ones, and so no profile.
		_, err = a.engine.ContainerRemove(ctx, s.Ref, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	}
	if err != nil && !errdefs.IsNotFound(err) {
		return a.failed("remove the container", err)
	}
	return nil
}

func (a *Allocator) inspect(ctx context.Context, ref string) (container.InspectResponse, error) {
	found, err := a.engine.ContainerInspect(ctx, ref, client.ContainerInspectOptions{})
	return found.Container, err
}

// endpoint is "" unless the container runs and has its port.
func (a *Allocator) endpoint(c container.InspectResponse) string {
	if c.State == nil || !c.State.Running || c.NetworkSettings == nil || len(c.NetworkSettings.Ports[a.port()]) == 0 {
		return ""
	}
	return "http://127.0.0.1:" + c.NetworkSettings.Ports[a.port()][0].HostPort
}
