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
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/image"
	"github.com/offstage-dev/offstage/internal/browser/spec"
)

// Options are the allocator's settings.
type Options struct {
	Host       string // the engine's address, or "" for the default
	Owner      string // distinguishes this broker's containers and volumes from those of other brokers
	Image      string
	Port       int    // where the image serves CDP
	ProfileDir string // where the image keeps its profile
	Network    string // "" for the engine's default
	Memory     int64  // bytes, or 0 for no limit
	CPUs       float64
	Env        []string // more variables for the container, as NAME=VALUE
	Catalog    spec.Catalog

	StartTimeout time.Duration
	// These say that a limit is the user's choice rather than a default, so a container must not run without it.
	MemoryChosen, CPUsChosen bool
}

// Allocator is a [browser.Allocator].
type Allocator struct {
	opts       Options
	host       browser.Host
	unenforced unenforced
	engine     *client.Client
	confined   confinedNetwork
	notCreated image.NotCreated
	unused     sync.Map // the IDs of browsers whose Start created the profile's volume and then failed
	password   image.PasswordCheck

	open     context.Context // cancelled by Close
	close    context.CancelFunc
	watchers sync.WaitGroup
}

// Open returns an Allocator. It does not wait for the engine, so that a broker whose engine is down can still lend
// desktops and report the problem.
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
		a.confined.used.CompareAndSwap(false, s.Confined)
	}
	return a, nil
}

// Address returns the engine's address for a value of Options.Host.
func Address(host string) string { return cmp.Or(host, client.DefaultDockerHost) }

func onThisMachine(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "unix" || u.Scheme == "npipe" ||
		u.Scheme == "tcp" && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()))
}

// Close stops watching the containers, and leaves them running.
func (a *Allocator) Close() {
	a.close()
	a.watchers.Wait()
	a.dropNetwork()
	_ = a.engine.Close()
}

// failed wraps an error from the engine, and says which action failed.
func (a *Allocator) failed(doing string, err error) error {
	if client.IsErrConnectionFailed(err) {
		return fmt.Errorf("the Docker engine cannot be reached; start it, or name another with DOCKER_HOST: %w", err)
	}
	return fmt.Errorf("the Docker engine could not %s: %w", doing, err)
}

// ours returns a filter for the objects that this broker created and that have all of the given labels.
func (a *Allocator) ours(labels ...string) client.Filters {
	return client.Filters{}.Add("label", append(labels, image.OwnerLabel+"="+a.opts.Owner)...)
}

// List returns this broker's containers, including those that have exited but have not been removed yet.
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

// Stop removes a browser's container. It finds the container by its labels, so it also works after an interrupted
// Start.
func (a *Allocator) Stop(ctx context.Context, s browser.Surface) error {
	if a.notCreated.Take(s) {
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
	// Ask the engine for the port, because a stored port may belong to another browser by now.
	c, err := a.inspect(ctx, s.Ref)
	if s.Endpoint = a.endpoint(c); s.Endpoint != "" {
		image.Quit(ctx, s, func(ctx context.Context) { _ = a.awaitExit(ctx, s.Ref) })
	}
	if err == nil && s.Profile != "" {
		_, err = a.engine.ContainerStop(ctx, s.Ref, client.ContainerStopOptions{})
	}
	if err == nil {
		// RemoveVolumes removes only anonymous volumes, so it never removes a profile.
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

// endpoint returns a container's CDP endpoint, which includes its password. It returns "" if the container is not
// running or has no published port.
func (a *Allocator) endpoint(c container.InspectResponse) string {
	if c.State == nil || !c.State.Running || c.NetworkSettings == nil || len(c.NetworkSettings.Ports[a.port()]) == 0 {
		return ""
	}
	var password string
	for _, variable := range cmp.Or(c.Config, &container.Config{}).Env {
		if value, ok := strings.CutPrefix(variable, image.PasswordVariable+"="); ok {
			password = value
		}
	}
	return image.Endpoint("127.0.0.1:"+c.NetworkSettings.Ports[a.port()][0].HostPort, password)
}

// HasOwnClipboard is true, because each container has its own display.
func (*Allocator) HasOwnClipboard(browser.Surface) bool { return true }
