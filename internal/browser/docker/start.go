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

const sharedMemory = 1 << 30 // Docker's 64 MB is too little for a browser that uses it

// Start runs a container, and returns once its browser answers.
func (a *Allocator) Start(ctx context.Context, s browser.Surface) (_ browser.Handle, err error) {
	startCtx, cancel := browser.InTime(ctx, a.opts.StartTimeout)
	defer cancel()
	fresh, err := a.prepare(startCtx, s)
	if err != nil {
		a.notCreated.Add(s)
		return s.Handle, err
	}
	defer func() {
		if err != nil && fresh {
			a.unused.Store(s.ID, true)
		}
	}()
	if s.Ref, err = a.run(ctx, s); err != nil {
		return s.Handle, err
	}
	c, err := a.inspect(ctx, s.Ref)
	if err != nil {
		return s.Handle, a.failed("describe the container", err)
	}
	if s.Endpoint = a.endpoint(c); s.Endpoint == "" && c.State.Running {
		return s.Handle, fmt.Errorf("the engine did not publish the container's port %d; --docker-network must name a network that allows that", a.opts.Port)
	}

	alive, ended := context.WithCancelCause(startCtx)
	defer ended(nil)
	go func() { ended(a.awaitEnd(alive, s)) }()
	if err := image.AwaitBrowser(alive, s.Endpoint); err != nil {
		return s.Handle, a.explain(ctx, s.Ref, fmt.Errorf("the browser did not start: %w", err))
	}
	if err := a.password.Check(startCtx, s, a.host.Logf); err != nil {
		return s.Handle, err
	}
	a.watch(s)
	return s.Handle, nil
}

// prepare checks that the browser can be started, and creates its network and its profile's volume if needed. It reports
// whether it created the volume.
func (a *Allocator) prepare(ctx context.Context, s browser.Surface) (bool, error) {
	if s.CopyOf != "" {
		return false, image.ErrNoCopy
	}
	if err := a.findImage(ctx); err != nil {
		return false, err
	}
	if err := a.openNetwork(ctx, s); err != nil || s.Profile == "" {
		return false, err
	}
	return a.openProfile(ctx, s.Profile)
}

// findImage checks that the engine has the image. It never pulls one, because the user should choose what runs with
// their logins.
func (a *Allocator) findImage(ctx context.Context) error {
	switch _, err := a.engine.ImageInspect(ctx, a.opts.Image); {
	case errdefs.IsNotFound(err):
		return fmt.Errorf("the Docker engine has no image %[1]s; build offstage's own with `docker build -t %[1]s deploy/browser`, or fetch it with `docker pull %[1]s`", a.opts.Image)
	case err != nil:
		return a.failed("look for the image", err)
	}
	return nil
}

// run creates and starts a browser's container.
func (a *Allocator) run(ctx context.Context, s browser.Surface) (ref string, err error) {
	for {
		options := a.createOptions(s)
		if ref, err = a.create(ctx, s, options); err != nil {
			return ref, err
		}
		if _, err = a.engine.ContainerStart(ctx, ref, client.ContainerStartOptions{}); err == nil {
			return ref, nil
		}
		if err = a.dropLimit(options.HostConfig.Resources, a.failed("start the container", err)); err == nil {
			err = a.remove(ctx, browser.Surface{Handle: browser.Handle{Ref: ref}})
		}
		if err != nil {
			return ref, err
		}
	}
}

func (a *Allocator) create(ctx context.Context, s browser.Surface, createOptions client.ContainerCreateOptions) (ref string, err error) {
	creating, cancel := image.WithGracePeriod(ctx)
	defer cancel()
	made, err := a.engine.ContainerCreate(creating, createOptions)
	if errdefs.IsConflict(err) || errdefs.IsInternal(err) { // Podman 4 reports a name that is taken as an internal error
		// The broker has reserved this browser and its profile for us, so a container of ours that has the same name is
		// an orphan.
		if c, _ := a.inspect(ctx, createOptions.Name); c.Config != nil && c.Config.Labels[image.OwnerLabel] == a.opts.Owner {
			if err := a.remove(ctx, browser.Surface{Profile: s.Profile, Handle: browser.Handle{Ref: c.ID}}); err != nil {
				return "", err
			}
			made, err = a.engine.ContainerCreate(creating, createOptions)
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

func (a *Allocator) createOptions(s browser.Surface) client.ContainerCreateOptions {
	config := &container.Config{
		Image:        a.opts.Image,
		Hostname:     "offstage", // fixed, because Chromium will not break a profile lock that was left under another host name
		Labels:       map[string]string{image.OwnerLabel: a.opts.Owner, image.SurfaceLabel: s.ID, image.ProfileLabel: s.Profile},
		ExposedPorts: network.PortSet{a.port(): {}},
	}
	for name, value := range image.Env(s, a.opts.Catalog) {
		config.Env = append(config.Env, name+"="+value)
	}
	config.Env = append(config.Env, a.opts.Env...)

	host := &container.HostConfig{
		PortBindings: network.PortMap{a.port(): {{HostIP: netip.MustParseAddr("127.0.0.1")}}},
		NetworkMode:  container.NetworkMode(a.networkFor(s)),
		SecurityOpt:  []string{"no-new-privileges"},
		ShmSize:      sharedMemory,
		Resources:    a.resources(),
	}
	if s.Profile != "" {
		host.Mounts = []mount.Mount{{Type: mount.TypeVolume, Source: image.VolumeName(a.opts.Owner, s.Profile), Target: a.opts.ProfileDir}}
	}
	return client.ContainerCreateOptions{Name: image.Name(a.opts.Owner, s), Config: config, HostConfig: host}
}
