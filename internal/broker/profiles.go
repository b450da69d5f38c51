package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

var errNoProfiles = protocol.Errorf(protocol.Unsupported, "this allocator's profiles are not the broker's to manage")

// Profiles lists the user's own profiles.
func (a *Access) Profiles(ctx context.Context) ([]protocol.Profile, error) {
	if a.caller.Only != 0 {
		return nil, errOnlyALink
	}
	return a.b.ProfilesOf(ctx, a.caller.Name)
}

// ProfilesOf lists the profiles of any user, who may have been removed.
func (b *Broker) ProfilesOf(ctx context.Context, user string) ([]protocol.Profile, error) {
	profiles, ok := b.allocator.(browser.Profiles)
	if !ok {
		return nil, errNoProfiles
	}
	all, err := profiles.ListProfiles(ctx)
	own := []protocol.Profile{}
	for _, p := range all {
		if of, name := lease.Unqualify(p.Name); of == user && !lease.IsPrivate(p.Name) {
			p.Name = name
			own = append(own, p)
		}
	}
	return own, err
}

// markUsed tells the allocator if an event shows that a lease has taken or given up a profile. The taking counts in case the
// machine goes down before the lease ends.
func (b *Broker) markUsed(e protocol.Event) {
	switch e.Event {
	case protocol.EventGranted, protocol.EventUnparked, protocol.EventEnded, protocol.EventParked:
		if marker, ok := b.allocator.(browser.UseMarker); ok && e.Profile != "" {
			b.workers.Go(func() { marker.MarkUsed(e.Profile) })
		}
	}
}

// takeProfile leases a profile without a browser. If the profile has an idle browser, that browser is stopped.
func (s *Session) takeProfile(ctx context.Context, name, tag string) (protocol.Grant, error) {
	return s.takeProfileOf(ctx, "", name, tag)
}

// takeProfileOf is like takeProfile, for another user's profile unless user is "".
func (s *Session) takeProfileOf(ctx context.Context, user, name, tag string) (protocol.Grant, error) {
	r := protocol.LeaseRequest{Tag: tag, Browser: &protocol.BrowserRequest{Profile: name}}
	grant, err := s.acquire(lease.Request{LeaseRequest: r, ProfileOnly: true, ProfileOf: user}).Grant(ctx)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Code == protocol.Full {
		err = protocol.Errorf(protocol.Full, "the profile is in use: %s", refusal.Message)
	}
	return grant, err
}

// qualify returns the name by which the allocator knows one of the user's profiles.
func (s *Session) qualify(name string) string { return lease.Qualify(s.as.caller.Name, name) }

// RemoveProfile erases a profile that is not in use, and reports whether it existed.
func (s *Session) RemoveProfile(ctx context.Context, name string) (bool, error) {
	return s.RemoveProfileOf(ctx, "", name)
}

// RemoveProfileOf is like RemoveProfile, for another user's profile unless user is "". Only an admin may name a user.
func (s *Session) RemoveProfileOf(ctx context.Context, user, name string) (bool, error) {
	profiles, ok := s.b.allocator.(browser.Profiles)
	if !ok {
		return false, errNoProfiles
	}
	grant, err := s.takeProfileOf(ctx, user, name, "profile rm")
	if err != nil {
		return false, err
	}
	user = cmp.Or(user, s.as.caller.Name)
	found, err := profiles.RemoveProfile(ctx, lease.Qualify(user, name))
	if found && err == nil {
		s.as.note("erased profile %q of user %s", name, cmp.Or(user, lease.OwnerName))
	}
	_ = s.Release(context.WithoutCancel(ctx), lease.ID(grant.Lease))
	return found, err
}

// Login leases a profile, and returns the command that opens it on the caller's own screen. If engine is "", an
// existing profile is opened with its own.
func (s *Session) Login(ctx context.Context, name, engine string) (id int64, command []string, err error) {
	loginer, ok := s.b.allocator.(browser.Loginer)
	if !ok {
		return 0, nil, protocol.Errorf(protocol.Unsupported, "only the local allocator can open a profile on your own screen")
	}
	wanted, refusal := s.b.opts.Rules.Catalog.Resolve(protocol.BrowserRequest{Engine: engine}, "")
	if refusal != nil {
		return 0, nil, refusal
	}
	var named *spec.Engine
	if engine != "" {
		named = &wanted.Engine
	}
	grant, err := s.takeProfile(ctx, name, "profile login")
	if err != nil {
		return 0, nil, err
	}
	if command, err = loginer.LoginCommand(ctx, s.qualify(name), named); err != nil {
		_ = s.Release(context.WithoutCancel(ctx), lease.ID(grant.Lease))
		refusal, _ = errors.AsType[*protocol.Error](err)
		return 0, nil, cmp.Or(refusal, protocol.Errorf(protocol.StartFailed, "%v", err))
	}
	return grant.Lease, command, nil
}

// InheritProfile renames the profile from to the name to, if the first exists and the second does not. It waits
// for the first to be free. The rename is done on behalf of the hosted request with the given key, so it is
// skipped if that request is barred or is a repeat.
func (s *Session) InheritProfile(ctx context.Context, from, to, key string) error {
	if !s.as.fresh(key) {
		return nil
	}
	if migrator, ok := s.b.allocator.(browser.Migrator); ok {
		migrator.Migrate(s.qualify(to))
		return nil
	}
	all, err := s.as.Profiles(ctx)
	if errors.Is(err, errNoProfiles) { // one browser serves every name
		return nil
	}
	has := func(name string) bool {
		return slices.ContainsFunc(all, func(p protocol.Profile) bool { return p.Name == name })
	}
	if err != nil || !has(from) || has(to) {
		return err
	}
	renamer, ok := s.b.allocator.(browser.Renamer)
	if !ok { // continuing would start an empty profile in place of a logged-in one
		return protocol.Errorf(protocol.Unsupported, "this allocator cannot rename profile %q to %q; erase it with offstage profile rm, and log in again", from, to)
	}
	r := protocol.LeaseRequest{Tag: "profile rename", Wait: true, Browser: &protocol.BrowserRequest{Profile: from}}
	grant, err := s.acquire(lease.Request{LeaseRequest: r, ProfileOnly: true}).Grant(ctx)
	if err != nil {
		return err
	}
	if s.as.fresh(key) { // it may have been barred during the wait
		err = renamer.RenameProfile(ctx, s.qualify(from), s.qualify(to))
	}
	_ = s.Release(context.WithoutCancel(ctx), lease.ID(grant.Lease))
	return err
}
