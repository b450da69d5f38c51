package broker

import (
	"context"
	"errors"
	"slices"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

var errNoProfiles = protocol.Errorf(protocol.Unsupported, "this allocator's profiles are not the broker's to manage")

// Profiles lists the profiles that exist.
func (b *Broker) Profiles(ctx context.Context) ([]protocol.Profile, error) {
	profiles, ok := b.allocator.(browser.Profiles)
	if !ok {
		return nil, errNoProfiles
	}
	all, err := profiles.ListProfiles(ctx)
	return append([]protocol.Profile{}, all...), err
}

// takeProfile leases a profile with no browser on it, which stops an idle one.
func (s *Session) takeProfile(ctx context.Context, name, tag string) (protocol.Grant, error) {
	r := protocol.LeaseRequest{Tag: tag, Browser: &protocol.BrowserRequest{Profile: name}}
	grant, err := s.acquire(lease.Request{LeaseRequest: r, Folder: true}).Grant(ctx)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Code == protocol.Full {
		err = protocol.Errorf(protocol.Full, "the profile is in use: %s", refusal.Message)
	}
	return grant, err
}

// RemoveProfile erases a profile that is not in use, and says whether there was one.
func (s *Session) RemoveProfile(ctx context.Context, name string) (bool, error) {
	profiles, ok := s.b.allocator.(browser.Profiles)
	if !ok {
		return false, errNoProfiles
	}
	grant, err := s.takeProfile(ctx, name, "profile rm")
	if err != nil {
		return false, err
	}
	found, err := profiles.RemoveProfile(ctx, name)
	_ = s.Release(context.WithoutCancel(ctx), lease.ID(grant.Lease))
	return found, err
}

// Login leases a profile, and returns the command that opens it on the caller's own screen.
func (s *Session) Login(ctx context.Context, name string) (id int64, command []string, err error) {
	loginer, ok := s.b.allocator.(browser.Loginer)
	if !ok {
		return 0, nil, protocol.Errorf(protocol.Unsupported, "only the local allocator can open a profile on your own screen")
	}
	grant, err := s.takeProfile(ctx, name, "profile login")
	if err != nil {
		return 0, nil, err
	}
	if command, err = loginer.LoginCommand(name); err != nil {
		_ = s.Release(context.WithoutCancel(ctx), lease.ID(grant.Lease))
		return 0, nil, protocol.Errorf(protocol.StartFailed, "%v", err)
	}
	return grant.Lease, command, nil
}

// InheritProfile renames one profile to another, if the first exists and the second does not. It waits for the first to be free.
// It is done for the hosted request with a key, and so not if that would be refused as barred, or is a repeat.
func (s *Session) InheritProfile(ctx context.Context, from, to, key string) error {
	if !s.b.fresh(key) {
		return nil
	}
	if migrator, ok := s.b.allocator.(browser.Migrator); ok {
		migrator.Migrate(to)
		return nil
	}
	all, err := s.b.Profiles(ctx)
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
	if !ok { // to go on would start an empty profile in place of a logged-in one
		return protocol.Errorf(protocol.Unsupported, "this allocator cannot rename profile %q to %q; erase it with offstage profile rm, and log in again", from, to)
	}
	r := protocol.LeaseRequest{Tag: "profile rename", Wait: true, Browser: &protocol.BrowserRequest{Profile: from}}
	grant, err := s.acquire(lease.Request{LeaseRequest: r, Folder: true}).Grant(ctx)
	if err != nil {
		return err
	}
	if s.b.fresh(key) { // it may have been barred during the wait
		err = renamer.RenameProfile(ctx, from, to)
	}
	_ = s.Release(context.WithoutCancel(ctx), lease.ID(grant.Lease))
	return err
}
