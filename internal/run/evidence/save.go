package evidence

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// Summary describes a failed run and its lease. It has no field for the command's arguments or environment, because
// nothing can tell which of those are secret.
type Summary struct {
	Outcome string `json:"outcome"`
	// Status is the status with which run exits, or would if it were not detached.
	Status  int       `json:"status"`
	Program string    `json:"program"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`

	Lease   int64           `json:"lease"`
	Name    string          `json:"name,omitempty"`
	Tag     string          `json:"tag,omitempty"`
	Slot    int             `json:"slot,omitempty"`
	Ports   map[string]int  `json:"ports,omitempty"`
	Desktop *DesktopSummary `json:"desktop,omitempty"`
	Browser *BrowserSummary `json:"browser,omitempty"`

	Version string `json:"offstage"`
	System  string `json:"system"`
	// Pictures says how many seconds into the run each picture was taken.
	Pictures map[string]float64 `json:"pictures,omitempty"`
	// Notes say why a file is missing.
	Notes []string `json:"notes,omitempty"`
}

// DesktopSummary describes a lease's desktop.
type DesktopSummary struct {
	Name    string  `json:"name"`
	Display string  `json:"display,omitempty"`
	Screen  string  `json:"screen,omitempty"`
	WM      bool    `json:"wm"`
	Kind    string  `json:"kind,omitempty"`
	Scale   float64 `json:"scale,omitempty"`
}

// BrowserSummary describes a lease's browser.
type BrowserSummary struct {
	ID       string `json:"id"`
	Engine   string `json:"engine,omitempty"`
	Profile  string `json:"profile,omitempty"`
	Copy     bool   `json:"copy,omitempty"`
	Headless bool   `json:"headless"`
	OnDemand bool   `json:"on_demand,omitempty"`
	Timezone string `json:"timezone,omitempty"`
	Locale   string `json:"locale,omitempty"`
	Preset   string `json:"preset,omitempty"`
	Proxied  bool   `json:"proxied,omitempty"`
}

// folder is the evidence of one run, while it is being written.
type folder struct {
	path    string
	secrets Secrets
	summary Summary
	videos  map[string]func() error // each waits for the video of that name
	err     error
}

// Save makes a new folder in dir, and writes the pictures, the logs and the summary as they are now. The videos take
// longer, and do not need the lease: finish waits for them. Both return an error if a file could not be written.
func (f *Follower) Save(dir string, summary Summary, secrets Secrets) (path string, finish func() error, err error) {
	length := time.Since(f.began)
	f.catchUp(func(*screen) bool { return true }, true)
	summary.Started, summary.Seconds, summary.Pictures = f.began.UTC().Truncate(time.Second), seconds(length), map[string]float64{}
	if path, err = makeFolder(dir, fmt.Sprint(summary.Started.Format("20060102-150405"), "-lease-", summary.Lease)); err != nil {
		return "", nil, err
	}
	to := &folder{path: path, secrets: secrets, summary: summary, videos: map[string]func() error{}}
	for _, s := range f.screens {
		f.saveScreen(to, s, length)
	}
	to.writeSummary() // now, in case this process is killed during the encoding
	return path, func() error {
		for name, wait := range to.videos {
			if err := wait(); err != nil {
				to.note("%s is missing or incomplete: %v", name, err)
				to.writeSummary()
			}
		}
		return to.err
	}, nil
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()/10) / 100 }

// makeFolder makes a folder that did not exist. The leases of different brokers can have the same id.
func makeFolder(dir, name string) (string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	for path, n := filepath.Join(dir, name), 2; ; path, n = filepath.Join(dir, fmt.Sprint(name, "-", n)), n+1 {
		if err := os.Mkdir(path, 0o777); !errors.Is(err, fs.ErrExist) {
			return path, err
		}
	}
}

func (f *Follower) saveScreen(to *folder, s *screen, length time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name, content := "browser", "page"
	if s.Desktop {
		name, content = "desktop", "window"
	}
	if log := s.log; s.hasLog || len(log) > 0 {
		if s.logCut { // half a secret would not be recognized
			_, log, _ = bytes.Cut(log, []byte("\n"))
		}
		to.write(name+".log", []byte(to.secrets.Remove(string(log))))
	} else if !errors.Is(s.logErr, protocol.NoLease) {
		to.note("there is no %s.log: %v", name, s.logErr)
	} else {
		to.write(name+".log", nil) // it printed nothing before it went
	}
	if s.filmErr != nil {
		to.note("the %s could not be watched to the end: %v", name, s.filmErr)
	}
	if s.occupied == nil {
		to.note("there is no picture or video of the %s: no %s was seen", name, content)
		return
	}
	to.write(name+".png", s.occupied)
	to.summary.Pictures[name+".png"] = seconds(min(s.occupiedAt, length))
	if f.opts.FFmpeg.Path == "" {
		to.note("there is no video of the %s: ffmpeg is not installed", name)
	} else if wait, err := f.opts.FFmpeg.Encode(filepath.Join(to.path, name+".webm"), &s.reel, s.occupied, time.Since(f.began)); err != nil {
		to.note("there is no video of the %s: %v", name, err)
	} else {
		to.videos[name+".webm"] = wait
	}
}

func (to *folder) note(format string, args ...any) {
	to.summary.Notes = append(to.summary.Notes, to.secrets.Remove(fmt.Sprintf(format, args...)))
}

func (to *folder) write(name string, content []byte) {
	to.err = cmp.Or(to.err, os.WriteFile(filepath.Join(to.path, name), content, 0o666))
}

func (to *folder) writeSummary() {
	s := to.summary
	s.Program, s.Name, s.Tag = to.secrets.Remove(s.Program), to.secrets.Remove(s.Name), to.secrets.Remove(s.Tag)
	if s.Browser != nil {
		s.Browser = new(*s.Browser)
		s.Browser.Profile = to.secrets.Remove(s.Browser.Profile)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s)
	to.write("summary.json", text.Bytes())
}
