package docker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/image"
	"github.com/offstage-dev/offstage/protocol"
)

// openProfile creates a profile's volume if it does not exist, and reports whether it created it.
func (a *Allocator) openProfile(ctx context.Context, name string) (made bool, _ error) {
	volume := image.VolumeName(a.opts.Owner, name)
	// VolumeCreate also returns an existing volume, but omits its labels after Docker has restarted, so inspect first.
	found, err := a.engine.VolumeInspect(ctx, volume, client.VolumeInspectOptions{})
	if made = errdefs.IsNotFound(err); made {
		labels := map[string]string{image.OwnerLabel: a.opts.Owner, image.ProfileLabel: name}
		_, err = a.engine.VolumeCreate(ctx, client.VolumeCreateOptions{Name: volume, Labels: labels})
	} else if err == nil && found.Volume.Labels[image.OwnerLabel] != a.opts.Owner {
		return false, fmt.Errorf("the volume %s is not this broker's: it lacks the label %s=%s", volume, image.OwnerLabel, a.opts.Owner)
	}
	if err != nil {
		return false, a.failed("make the profile's volume", err)
	}
	return made, nil
}

// dropUnused removes a volume that a failed Start created. The volume was never leased, so it holds no login.
func (a *Allocator) dropUnused(ctx context.Context, s browser.Surface) {
	if _, unused := a.unused.LoadAndDelete(s.ID); unused {
		if _, err := a.RemoveProfile(ctx, s.Profile); err != nil {
			a.host.Logf("browser %s leaves an empty profile: %v", s.ID, err)
		}
	}
}

// ListProfiles implements [browser.Profiles].
func (a *Allocator) ListProfiles(ctx context.Context) ([]protocol.Profile, error) {
	found, err := a.engine.VolumeList(ctx, client.VolumeListOptions{Filters: a.ours()})
	if err != nil {
		return nil, a.failed("list volumes", err)
	}
	var all []protocol.Profile
	for _, v := range found.Items {
		all = append(all, protocol.Profile{Name: v.Labels[image.ProfileLabel], Path: v.Name})
	}
	slices.SortFunc(all, func(a, b protocol.Profile) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// RemoveProfile removes a profile's volume.
func (a *Allocator) RemoveProfile(ctx context.Context, name string) (bool, error) {
	found, err := a.engine.VolumeInspect(ctx, image.VolumeName(a.opts.Owner, name), client.VolumeInspectOptions{})
	ours := found.Volume.Labels[image.OwnerLabel] == a.opts.Owner
	if ours {
		_, err = a.engine.VolumeRemove(ctx, found.Volume.Name, client.VolumeRemoveOptions{})
	}
	if err != nil && !errdefs.IsNotFound(err) {
		return ours, a.failed("remove the profile's volume", err)
	}
	return ours, nil
}
