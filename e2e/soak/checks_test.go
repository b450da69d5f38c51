//go:build linux

package soak

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func (s *soak) withProfile(name string, chore func(*devtools.Conn, context.Context) error) {
	grant, c := s.Lease(protocol.LeaseRequest{Wait: true, Browser: &protocol.BrowserRequest{Profile: name, Headless: true}})
	defer c.Close()
	rig.Check(s.t, devtools.With(s.Context(), grant.Browser.CDPURL, chore))
}

func (s *soak) logIn() {
	for i, name := range profiles {
		cookie := devtools.Params{"name": "user", "value": strconv.Itoa(i), "url": "http://shop.test/", "expires": time.Now().Add(24 * time.Hour).Unix()}
		s.withProfile(name, func(c *devtools.Conn, ctx context.Context) error { return c.SetCookies(ctx, devtools.Cookies{cookie}) })
	}
	s.awaitCalm()
}

func (s *soak) checkLogins() {
	for i, name := range profiles {
		s.withProfile(name, func(c *devtools.Conn, ctx context.Context) error {
			cookies, err := c.Cookies(ctx)
			if len(cookies) != 1 || cookies[0]["value"] != strconv.Itoa(i) {
				s.t.Errorf("profile %s has %v for its login", name, cookies)
			}
			return err
		})
	}
}

func (s *soak) awaitCalm() {
	s.Must("offstage", "ps") // the last kill may have been the broker's
	s.AwaitStatus("every lease and browser to end", func(s protocol.Status) bool {
		return len(s.Leases)+len(s.BrowserLeases)+len(s.Surfaces)+len(s.Waiters) == 0
	})
}

type usage struct{ descriptors, goroutines, megabytes float64 }

func (s *soak) usage() usage {
	metrics := s.API().Expect(200, "GET /metrics", "")
	read := func(name string) float64 {
		value, _ := strconv.ParseFloat(rig.Match(s.t, metrics, `(?m)^`+name+` (\S+)$`)[1], 64)
		return value
	}
	return usage{read("process_open_fds"), read("go_goroutines"), read("process_resident_memory_bytes") / (1 << 20)}
}

// measure brings the broker to the same state each time: idle, with every slot's desktop made.
func (s *soak) measure() usage {
	s.awaitCalm()
	c := s.Client()
	for range slots {
		_, err := c.Lease(s.Context(), protocol.LeaseRequest{Wait: true})
		rig.Check(s.t, err)
	}
	rig.Check(s.t, c.Close())
	s.awaitCalm()
	least := s.usage()
	for range 20 { // what is on its way out does not count
		now := s.usage()
		least = usage{min(least.descriptors, now.descriptors), min(least.goroutines, now.goroutines), now.megabytes}
	}
	return least
}

func (s *soak) checkGrowth(before, after usage) {
	s.t.Logf("the broker went from %+.0f to %+.0f", before, after)
	// Each of the browsers' desktops that is in the pool just now has a connection and its goroutines.
	if after.descriptors > before.descriptors+8 || after.goroutines > before.goroutines+16 || !rig.Race() && after.megabytes > before.megabytes+16 {
		s.t.Error("the broker has grown")
	}
}

func (s *soak) checkNothingWasShared() {
	notes, _ := filepath.Glob(filepath.Join(s.claims, "SHARED*"))
	for _, note := range notes {
		s.t.Error(s.Read(note))
	}
}

// lasting is what a stopped broker's home should have: settings, state, logs, profiles and empty folders.
var lasting = regexp.MustCompile(`^(config\.toml|state\.db|token|http\S*|\w+\.log(\.1)?|logs/\d+\.log|profiles/.*|offstage\.sock\.lock)$`)

func (s *soak) checkNothingIsLeft() {
	rig.Await(s.t, "every process to end", func() bool { return len(s.Processes()) == 0 })
	for _, root := range []string{s.Home, s.Getenv("TMPDIR")} {
		rig.Check(s.t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			top := path == "." || root == s.Home && entry.IsDir() && !strings.Contains(path, "/")
			if strings.Contains(path, "Singleton") && strings.HasPrefix(path, "profiles") || !top && !lasting.MatchString(path) {
				s.t.Errorf("%s is left", filepath.Join(root, path))
			}
			return err
		}))
	}
	displays, _ := filepath.Glob(filepath.Join(s.claims, "display :*"))
	for _, claim := range displays {
		_, number, _ := strings.Cut(claim, ":")
		// Another test may have the number by now, so only a lock whose server has gone counts.
		lock := "/tmp/.X" + number + "-lock"
		rig.Await(s.t, lock+" to go", func() bool {
			pid, err := strconv.Atoi(strings.TrimSpace(s.Read(lock)))
			return err != nil || rig.Alive(pid)
		})
	}
	if len(displays) == 0 {
		s.t.Error("no run had a display")
	}
}
