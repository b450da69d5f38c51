package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// profileSaveTimeout limits the time for saving a profile, whose sites may have stored gigabytes.
const profileSaveTimeout = 5 * time.Minute

// SavesProfiles reports whether the allocator can do SaveProfile, and the user may.
func (a *Access) SavesProfiles() bool {
	_, ok := a.b.allocator.(browser.Saver)
	return ok && a.caller.Only == 0
}

// SaveProfile makes a profile from the logins in a lease's browser, and does not wake a parked one. If the profile exists
// and replace is false, it changes nothing and returns false.
func (s *Session) SaveProfile(ctx context.Context, name string, from lease.ID, replace bool) (saved bool, err error) {
	if s.as.caller.Only != 0 {
		return false, errOnlyALink
	}
	saver, ok := s.b.allocator.(browser.Saver)
	if !ok {
		return false, protocol.Errorf(protocol.Unsupported, "only the local allocator can save a lease's logins; log in with a lease that has the profile instead")
	} else if name == "" {
		return false, protocol.Errorf(protocol.BadRequest, "a profile needs a name")
	}
	ctx, cancel := context.WithTimeout(ctx, profileSaveTimeout)
	defer cancel()
	defer context.AfterFunc(s.b.ctx, cancel)()
	defer s.as.use(from, false)()
	source, err := s.as.sourceOf(from, name)
	if err != nil {
		return false, err
	}
	allowed := func() (bool, error) {
		all, err := s.as.Profiles(ctx)
		return err == nil && (replace || !slices.ContainsFunc(all, func(p protocol.Profile) bool { return p.Name == name })), err
	}
	if ok, err := allowed(); !ok { // taking the profile would stop its warm browser for nothing
		return false, err
	}
	grant, err := s.takeProfile(ctx, name, "profile save")
	if err != nil {
		return false, err
	}
	defer func() { _ = s.Release(context.WithoutCancel(ctx), lease.ID(grant.Lease)) }()
	if ok, err := allowed(); !ok { // another save may have created it meanwhile
		return false, err
	}
	switch err := saver.SaveProfile(ctx, source, s.qualify(name)); {
	case errors.Is(err, browser.ErrNoData):
		return false, neverStarted(from)
	case err != nil:
		_, _, ended := s.as.browserOf(from)
		return false, cmp.Or[error](ended, protocol.Errorf(protocol.Unavailable, "profile %q was not saved, and nothing was changed: %v", name, err))
	}
	s.b.log.Printf("profile %q was saved from lease %d", name, from)
	s.as.note("saved the logins of lease %d", from)
	return true, nil
}

func neverStarted(id lease.ID) error {
	return protocol.Errorf(protocol.BadRequest, "lease %d has not used its browser yet, so it has no logins to save", id)
}

// sourceOf describes the browser whose data is to be saved under a name. For a parked lease, it gives only the profile.
func (a *Access) sourceOf(id lease.ID, name string) (browser.Surface, error) {
	l, running, err := a.browserOf(id)
	source := toSurface(running)
	switch {
	case err != nil:
		return source, err
	case !l.HasAddresses():
		return source, protocol.Errorf(protocol.BadRequest, "lease %d has no browser, so it has no logins to save; offstage ps lists the leases", id)
	case l.Surface == "" && l.OnDemand.Profile != "":
		source.Profile = l.OnDemand.Profile
	case l.Surface == "":
		source.Profile, source.Private = lease.PrivateProfile(id), true
	}
	if source.Profile == lease.Qualify(a.caller.Name, name) && !source.Private {
		return source, protocol.Errorf(protocol.BadRequest, "lease %d uses profile %q itself, so its logins are already kept there", id, name)
	}
	return source, nil
}
