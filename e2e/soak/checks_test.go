//go:build linux

package soak

import (
	"encoding/json"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// withProfiles leases each profile in turn, and calls action. The user's name is the profile's name, encoded so that a
// cookie can hold it.
func (s *soak) withProfiles(action func(endpoint, user string)) {
	for _, name := range profiles {
		grant, c := s.Lease(protocol.LeaseRequest{Wait: true, Browser: &protocol.BrowserRequest{Profile: name, Headless: true}})
		action(grant.Browser.CDPURL, url.QueryEscape(name))
		_ = c.Close()
	}
}

// inFirefox leases Firefox's profile, and returns the result of one BiDi command.
func (s *soak) inFirefox(method string, params rig.Params) (result json.RawMessage) {
	grant, c := s.Lease(protocol.LeaseRequest{Wait: true, Browser: &protocol.BrowserRequest{Engine: protocol.Firefox, Profile: firefoxProfile, Headless: true}})
	defer c.Close()
	b, err := rig.DialBiDi(s.Context(), grant.Browser.BiDiURL, nil)
	rig.Check(s.t, err)
	defer func() { _ = b.CloseNow() }()
	rig.Check(s.t, b.Call(s.Context(), method, params, &result))
	return result
}

func (s *soak) logIn() {
	s.withProfiles(s.LogIn)
	if withFirefox() {
		s.inFirefox("storage.setCookie", rig.Params{"cookie": rig.Params{"name": "user", "domain": "shop.test", "value": rig.Params{"type": "string", "value": firefoxProfile}}})
	}
	s.awaitCalm()
}

func (s *soak) checkLogins() {
	s.withProfiles(func(endpoint, user string) { rig.Equal(s.t, "a profile's login", s.User(endpoint), user) })
	if withFirefox() {
		rig.Match(s.t, string(s.inFirefox("storage.getCookies", rig.Params{})), firefoxProfile)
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

// measure brings the broker to the same state each time: every slot's desktop is leased, and nothing else. Idle desktops
// would not do, because they are stopped after a while.
func (s *soak) measure() usage {
	s.awaitCalm()
	c := s.Client()
	for range slots {
		_, err := c.Lease(s.Context(), protocol.LeaseRequest{Wait: true})
		rig.Check(s.t, err)
	}
	least := s.usage()
	for range 20 { // do not count resources that are about to be released
		now := s.usage()
		least = usage{min(least.descriptors, now.descriptors), min(least.goroutines, now.goroutines), now.megabytes}
	}
	rig.Check(s.t, c.Close())
	s.awaitCalm()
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

// lasting matches the files that a stopped broker's home should have: settings, state, logs, profiles and empty
// folders.
var lasting = regexp.MustCompile(`^(config\.toml|state\.db|backup\.jsonl|token|http\S*|\w+\.log(\.1)?|logs/\d+\.log|profiles/.*|offstage\.sock\.lock)$`)

var setAside = regexp.MustCompile(`the database was damaged \((.*)\), so the broker set it aside .* delete (.*)`)

// removeHalfBuiltDatabases removes each database that was set aside because a broker was killed while it rebuilt a
// deleted one. It reports any other damage.
func (s *soak) removeHalfBuiltDatabases() {
	for _, said := range setAside.FindAllStringSubmatch(s.Read(filepath.Join(s.Home, "offstage.log.1"))+s.Log(), -1) {
		reason, file := said[1], said[2]
		if s.tally["deletions: the database"] == 0 || reason != "it is empty" && reason != "it has lost its latest changes" {
			s.t.Errorf("the database was damaged: %s", reason)
		}
		for _, suffix := range []string{"", "-wal", "-shm"} {
			_ = os.Remove(file + suffix)
		}
	}
}

func (s *soak) checkNothingIsLeft() {
	rig.Await(s.t, "every process to end", func() bool { return len(s.Processes()) == 0 })
	s.removeHalfBuiltDatabases()
	for _, root := range []string{s.Home, s.Getenv("TMPDIR")} {
		rig.Check(s.t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			top := path == "." || root == s.Home && entry.IsDir() && !strings.Contains(path, "/")
			if strings.Contains(path, "Singleton") && strings.HasPrefix(path, "profiles") || !top && !lasting.MatchString(path) {
				s.t.Errorf("%s is left", filepath.Join(root, path))
			}
			return err
		}))
	}
	for _, number := range s.displays() {
		// Another test may be using the display number by now, so count only the files of a dead server.
		lock, socket, keymap := "/tmp/.X"+number+"-lock", "/tmp/.X11-unix/X"+number, "/tmp/server-"+number+".xkm"
		rig.Await(s.t, lock+", "+socket+" and "+keymap+" to go", func() bool {
			if pid, err := strconv.Atoi(strings.Trim(s.Read(lock), " \n\x00")); err == nil {
				return rig.Alive(pid)
			}
			return !madeInSoak(socket) && !madeInSoak(keymap)
		})
	}
}

var began = time.Now()

// madeInSoak reports whether a file exists, and is newer than the test.
func madeInSoak(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.ModTime().After(began)
}

// displays lists the X displays that runs were given, and those that a sway may have taken without a run seeing it.
func (s *soak) displays() (numbers []string) {
	claims, _ := filepath.Glob(filepath.Join(s.claims, "display :*"))
	if len(claims) == 0 {
		s.t.Error("no run had a display")
	}
	for _, claim := range claims {
		_, number, _ := strings.Cut(claim, ":")
		numbers = append(numbers, number)
	}
	const lastOfSway = 32
	for n := range lastOfSway + 1 {
		if madeInSoak("/tmp/.X11-unix/X" + strconv.Itoa(n)) {
			numbers = append(numbers, strconv.Itoa(n))
		}
	}
	return numbers
}
