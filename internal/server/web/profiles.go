package web

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
)

// profilesTimeout is how long an update waits for the allocator to list its profiles.
const profilesTimeout = time.Second

type profile struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	LastUsed int64  `json:"lastUsed"`
}

// profileID identifies a profile to the page, which cannot go by the name, since two names may be displayed alike.
func profileID(name string) string {
	if name == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x", sum[:12])
}

// profiles lists the profiles. It returns last if the allocator fails or times out.
func (s *server) profiles(ctx context.Context, last []profile) (all []profile) {
	ctx, cancel := context.WithTimeout(ctx, profilesTimeout)
	defer cancel()
	listed, err := s.broker.Profiles(ctx)
	if err != nil {
		return last
	}
	for _, p := range listed {
		all = append(all, profile{ID: profileID(p.Name), Name: displayName(p.Name), LastUsed: millis(p.LastUsedAt)})
	}
	return all
}

// saveProfile keeps a lease's logins as a profile. It replies that nothing was saved if the profile exists and the
// request does not ask to replace it.
func (s *server) saveProfile(w http.ResponseWriter, r *http.Request, subject broker.Subject) {
	var (
		name    string
		replace bool
	)
	if err := readFields(w, r, wire.Into{"profile": &name, "replace": &replace}); err != nil {
		httpd.Fail(w, err)
		return
	}
	session := s.broker.Connect(0)
	defer session.Close()
	saved, err := session.SaveProfile(r.Context(), name, subject.Lease, replace)
	httpd.Reply(w, map[string]bool{"saved": saved}, err)
}
