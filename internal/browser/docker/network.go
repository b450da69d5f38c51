package docker

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/image"
)

// Confined browsers share a bridge on which the engine's firewall drops all traffic between containers. The engine also
// keeps each bridge apart from the others. A network for each browser would do the same, but an engine has addresses for
// only about thirty networks.

// allowsPeers is the bridge option that lets its containers connect to each other.
const allowsPeers = "com.docker.network.bridge.enable_icc"

// confinedNetwork is the state of that bridge.
type confinedNetwork struct {
	opening sync.Mutex // the engine would let two starts each create a network of the same name
	used    atomic.Bool
}

func (a *Allocator) networkFor(s browser.Surface) string {
	if s.Confined {
		return a.opts.Owner + "-members"
	}
	return a.opts.Network
}

// openNetwork creates the network of a confined browser, if it does not exist.
func (a *Allocator) openNetwork(ctx context.Context, s browser.Surface) error {
	if !s.Confined {
		return nil
	}
	a.confined.opening.Lock()
	defer a.confined.opening.Unlock()
	a.confined.used.Store(true)
	name := a.networkFor(s)
	found, err := a.engine.NetworkInspect(ctx, name, client.NetworkInspectOptions{})
	if errdefs.IsNotFound(err) {
		_, err = a.engine.NetworkCreate(ctx, name, client.NetworkCreateOptions{
			Driver: "bridge", Options: map[string]string{allowsPeers: "false"}, Labels: map[string]string{image.OwnerLabel: a.opts.Owner},
		})
		if err == nil { // another kind of engine may have ignored the option
			found, err = a.engine.NetworkInspect(ctx, name, client.NetworkInspectOptions{})
		}
	}
	if err != nil {
		return a.failed("make the network for members' browsers", err)
	} else if found.Network.Options[allowsPeers] != "false" {
		return fmt.Errorf("the network %s would let members' browsers reach each other, as it lacks %s=false; remove it, or start the broker with --trust-members",
			name, allowsPeers)
	}
	return nil
}

// dropNetwork removes the network if this broker made it. The engine refuses while a container uses it.
func (a *Allocator) dropNetwork() {
	if !a.confined.used.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	found, _ := a.engine.NetworkList(ctx, client.NetworkListOptions{Filters: a.ours()})
	for _, network := range found.Items {
		_, _ = a.engine.NetworkRemove(ctx, network.ID, client.NetworkRemoveOptions{})
	}
}
