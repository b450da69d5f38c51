//go:build linux

package soak

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// withProfiles takes each profile in turn. Its user has the profile's name, spelt so that a cookie can hold it.
func (s *soak) withProfiles(chore func(endpoint, user string)) {
	for _, name := range profiles {
		grant, c := s.Lease(protocol.LeaseRequest{Wait: true, Browser: &protocol.BrowserRequest{Profile: name, Headless: true}})
		chore(grant.Browser.CDPURL, url.QueryEscape(name))
		_ = c.Close()
	}
}

func (s *soak) logIn() {
	s.withProfiles(s.LogIn)
	s.awaitCalm()
}

func (s *soak) checkLogins() {
	s.withProfiles(func(endpoint, user string) { rig.Equal(s.t, "a profile's login", s.User(endpoint), user) })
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
	s.t.Logf("the broker's descriptors, goroutines and megabytes went from %.0f to %.0f", before, after)
	// A desktop that this broker started, unlike one that it adopted, has two descriptors and a goroutine more.
	if after.descriptors > before.descriptors+2*slots || after.goroutines > before.goroutines+16 || !rig.Race() && after.megabytes > before.megabytes+16 {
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
		// Another test may have the number by now, so only what a dead server has left counts.
		lock, socket := "/tmp/.X"+number+"-lock", "/tmp/.X11-unix/X"+number
		rig.Await(s.t, lock+" and "+socket+" to go", func() bool {
			if pid, err := strconv.Atoi(strings.TrimSpace(s.Read(lock))); err == nil {
				return rig.Alive(pid)
			}
			_, err := os.Lstat(socket)
			return err != nil
		})
	}
	if len(displays) == 0 {
		s.t.Error("no run had a display")
	}
}
