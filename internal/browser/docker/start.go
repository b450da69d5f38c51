package docker

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/image"
)

const (
	cpuPeriod    = 100_000 // microseconds
	sharedMemory = 1 << 30 // Docker's 64 MB is too little for a browser that uses it
)

// Start runs a container, and returns once its browser answers.
func (a *Allocator) Start(ctx context.Context, s browser.Surface) (_ browser.Handle, err error) {
	timely, cancel := browser.InTime(ctx, a.opts.StartTimeout)
	defer cancel()
	fresh, err := a.prepare(timely, s)
	if err != nil {
		a.unmade.Add(s)
		return s.Handle, err
	}
	defer func() {
		if err != nil && fresh {
			a.unused.Store(s.ID, true)
		}
	}()
	if s.Ref, err = a.create(ctx, s); err != nil {
		return s.Handle, err
	}
	if _, err := a.engine.ContainerStart(ctx, s.Ref, client.ContainerStartOptions{}); err != nil {
		return s.Handle, a.failed("start the container", err)
	}
	c, err := a.inspect(ctx, s.Ref)
	if err != nil {
		return s.Handle, a.failed("describe the container", err)
	}
	if s.Endpoint = a.endpoint(c); s.Endpoint == "" && c.State.Running {
		return s.Handle, fmt.Errorf("the engine did not publish the container's port %d; --docker-network must name a network that allows that", a.opts.Port)
	}

	alive, ended := context.WithCancelCause(timely)
	defer ended(nil)
	go func() { ended(a.awaitEnd(alive, s)) }()
	if err := image.AwaitBrowser(alive, s.Endpoint); err != nil {
		return s.Handle, a.explain(ctx, s.Ref, fmt.Errorf("the browser did not start: %w", err))
	}
	a.watch(s)
	return s.Handle, nil
}

// prepare says whether it made the profile.
func (a *Allocator) prepare(ctx context.Context, s browser.Surface) (bool, error) {
	if s.CopyOf != "" {
		return false, image.ErrNoCopy
	}
	if err := a.findImage(ctx); err != nil || s.Profile == "" {
		return false, err
	}
	return a.openProfile(ctx, s.Profile)
}

// findImage pulls nothing: what runs with the user's logins is the user's to choose.
func (a *Allocator) findImage(ctx context.Context) error {
	switch _, err := a.engine.ImageInspect(ctx, a.opts.Image); {
	case errdefs.IsNotFound(err):
		return fmt.Errorf("the Docker engine has no image %[1]s; build offstage's own with `docker build -t %[1]s deploy/browser`, or fetch it with `docker pull %[1]s`", a.opts.Image)
	case err != nil:
		return a.failed("look for the image", err)
	}
	return nil
}

func (a *Allocator) create(ctx context.Context, s browser.Surface) (ref string, err error) {
	creating, cancel := image.Lingering(ctx)
	defer cancel()
	order := a.order(s)
	made, err := a.engine.ContainerCreate(creating, order)
	if errdefs.IsConflict(err) {
		// The broker has given us this surface and its profile, so if what has the name is ours, it is an orphan.
		if c, _ := a.inspect(ctx, order.Name); c.Config != nil && c.Config.Labels[image.OwnerLabel] == a.opts.Owner {
			if err := a.remove(ctx, browser.Surface{Profile: s.Profile, Handle: browser.Handle{Ref: c.ID}}); err != nil {
				return "", err
			}
			made, err = a.engine.ContainerCreate(creating, order)
		}
	}
	if err != nil {
		return "", a.failed("create the container", err)
	}
	return made.ID, nil
}

func (a *Allocator) port() network.Port {
	port, _ := network.PortFrom(uint16(a.opts.Port), network.TCP)
	return port
}

func (a *Allocator) order(s browser.Surface) client.ContainerCreateOptions {
	config := &container.Config{
		Image:        a.opts.Image,
		Hostname:     "offstage", // Chromium will not break a lock that was left under another name
		Labels:       map[string]string{image.OwnerLabel: a.opts.Owner, image.SurfaceLabel: s.ID, image.ProfileLabel: s.Profile},
		ExposedPorts: network.PortSet{a.port(): {}},
	}
	for name, value := range image.Env(s, a.opts.Args) {
		config.Env = append(config.Env, name+"="+value)
	}
	config.Env = append(config.Env, a.opts.Env...)

	host := &container.HostConfig{
		PortBindings: network.PortMap{a.port(): {{HostIP: netip.MustParseAddr("127.0.0.1")}}},
		NetworkMode:  container.NetworkMode(a.opts.Network),
		SecurityOpt:  []string{"no-new-privileges"},
		ShmSize:      sharedMemory,
		Resources:    container.Resources{Memory: a.opts.Memory},
	}
	if a.opts.CPUs > 0 { // as a quota, which unlike a count may be more than the machine has
		host.CPUPeriod, host.CPUQuota = cpuPeriod, int64(a.opts.CPUs*cpuPeriod)
	}
	if s.Profile != "" {
		host.Mounts = []mount.Mount{{Type: mount.TypeVolume, Source: image.VolumeName(a.opts.Owner, s.Profile), Target: a.opts.ProfileDir}}
	}
	return client.ContainerCreateOptions{Name: image.Name(a.opts.Owner, s), Config: config, HostConfig: host}
}
