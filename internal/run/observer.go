package run

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/run/evidence"
	"github.com/offstage-dev/offstage/internal/run/video"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/internal/util/version"
	"github.com/offstage-dev/offstage/protocol"
)

// observer makes the recordings and keeps the evidence of one command. It runs in the shim, which sees the command exit
// while the command's other processes still have their windows, and which outlives run. A nil observer does nothing.
type observer struct {
	start    startMsg
	follower *evidence.Follower

	decided sync.Once // done once the evidence has been saved, apart from its videos, or will never be
	saving  sync.WaitGroup
}

// observe starts to follow the lease's screens, if start asks for anything that needs it.
func observe(start startMsg, launch video.Launcher) (*observer, error) {
	c := start.Capture
	opts := evidence.Options{Broker: c.Broker, Lease: c.Lease, Keep: len(c.Artifacts) > 0, FFmpeg: video.FFmpeg{Path: string(c.FFmpeg), Launch: launch}}
	if !opts.Keep && len(c.videos()) == 0 {
		return nil, nil //nolint:nilnil // a nil observer does nothing
	}
	if c.Summary.Desktop != nil && (opts.Keep || len(c.DesktopVideo) > 0) {
		opts.Screens = append(opts.Screens, evidence.Screen{Desktop: true, Record: string(c.DesktopVideo)})
	}
	if c.Summary.Browser != nil {
		opts.Screens = append(opts.Screens, evidence.Screen{Record: string(c.BrowserVideo)})
	}
	follower, err := evidence.Follow(opts)
	if err != nil {
		return nil, err
	}
	return &observer{start: start, follower: follower}, nil
}

// makeVideoFolders makes the missing folders of --record.
func (c capture) makeVideoFolders() error {
	for _, file := range c.videos() {
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
	}
	return nil
}

func summarize(o Options, grant protocol.Grant) *evidence.Summary {
	r := o.Request
	s := &evidence.Summary{
		Program: filepath.Base(o.Command[0]), Lease: grant.Lease, Name: r.Name, Tag: o.GivenTag, Slot: grant.Slot, Ports: map[string]int{},
		Version: version.String(), System: runtime.GOOS + "/" + runtime.GOARCH,
	}
	for i, name := range o.PortNames[:min(len(o.PortNames), len(grant.Ports))] {
		s.Ports[name] = grant.Ports[i]
	}
	if grant.Desktop != "" {
		s.Desktop = &evidence.DesktopSummary{Name: grant.Desktop, Display: grant.Env["DISPLAY"], Screen: r.Screen, WM: r.WM, Kind: r.DesktopKind, Scale: r.Scale}
	}
	if b := r.Browser; b != nil && grant.Browser != nil {
		s.Browser = &evidence.BrowserSummary{
			ID: grant.Browser.Surface, Engine: b.Engine, Profile: b.Profile, Copy: b.Copy, Headless: b.Headless, OnDemand: b.OnDemand,
			Timezone: b.Timezone, Locale: b.Locale, Preset: b.Preset, Proxied: b.Proxy != "",
		}
	}
	return s
}

// awaitAttached returns true if an attached command must be ended, and false if it has exited, as await does. Before it
// returns, it takes the evidence of a failure. The evidence of a timeout is taken when that passes, even if the command is
// held and so not ended until later.
func (o *owner) awaitAttached(start startMsg, command *proc.Child, asked <-chan struct{}) (ended bool) {
	ob, deadline := o.observer, start.Capture.Deadline
	if ob == nil && start.Hold.For == 0 {
		return o.await(command.Done(), asked)
	}
	prepareHold := func() {
		if start.Hold.For > 0 {
			o.stopObserving()
			o.link.send(report{MayHold: true})
		}
	}
	if !deadline.IsZero() { // the timer is not stopped, because run may see the timeout just as the command exits
		time.AfterFunc(time.Until(deadline), func() { ob.timedOut(); prepareHold() })
	}
	switch ended = o.await(command.Done(), asked); {
	case !ended:
		o.link.send(report{Status: command.Wait(), Exited: true}) // first, so that slow evidence cannot turn a failure into a timeout
		ob.exited(command)
		if ob.dismiss(); command.Wait() != 0 {
			go prepareHold()
		}
	case !deadline.IsZero() && !time.Now().Before(deadline):
		ob.timedOut()
	default:
		ob.save(StatusFailed, "the command was ended, because its lease was taken back or run was killed", true)
	}
	return ended
}

func exitOutcome(command *proc.Child) string {
	status := command.Wait()
	if command.Signaled() {
		return fmt.Sprint("the command died of signal ", status-128)
	}
	return fmt.Sprint("the command exited with status ", status)
}

func timeoutOutcome(timeout time.Duration) string {
	return fmt.Sprint("the command timed out after ", timeout)
}

// exited saves the evidence of a command that has exited, if it has failed.
func (ob *observer) exited(command *proc.Child) {
	if status := command.Wait(); status != 0 {
		ob.save(status, exitOutcome(command), true)
	}
}

// timedOut saves the evidence of a timeout.
func (ob *observer) timedOut() {
	if ob != nil {
		ob.save(StatusTimeout, timeoutOutcome(ob.start.Timeout), true)
	}
}

// saveQuietly saves the evidence of a failure that run reports. It returns text to append to run's message.
func (ob *observer) saveQuietly(status int, outcome string) string {
	if folder := ob.save(status, outcome, false); folder != "" {
		return text.Safe(evidenceIsIn + folder)
	}
	return ""
}

// dismiss says that whatever happens to the command from now on is no failure.
func (ob *observer) dismiss() {
	if ob != nil {
		ob.decided.Do(func() {})
	}
}

const evidenceIsIn = "; the evidence is in "

// save saves the evidence of the first failure, and returns its folder. It does not wait for the videos, which need neither
// the command's processes nor the lease. If announce is set, the folder is printed once they are complete.
func (ob *observer) save(status int, outcome string, announce bool) (folder string) {
	if ob == nil || len(ob.start.Capture.Artifacts) == 0 {
		return ""
	}
	ob.decided.Do(func() {
		c := ob.start.Capture
		summary := *c.Summary
		summary.Status, summary.Outcome = status, outcome
		var args []string
		for _, arg := range ob.start.Args {
			args = append(args, string(arg))
		}
		secrets := evidence.FindSecrets(slices.Concat(c.Private, os.Environ(), ob.start.Env.Environ()), args)
		path, finish, err := ob.follower.Save(string(c.Artifacts), summary, secrets)
		if err != nil {
			ob.start.tell("the evidence could not be saved: %v", err)
			return
		}
		folder = path
		ob.saving.Go(func() {
			if err := finish(); err != nil {
				ob.start.tell("some of the evidence could not be saved: %v", err)
			}
			if announce {
				ob.start.tell("%s", outcome+evidenceIsIn+path)
			}
		})
	})
	return folder
}

// close waits for the evidence, and finishes the recordings.
func (ob *observer) close() {
	if ob == nil {
		return
	}
	ob.dismiss()
	ob.saving.Wait()
	if err := ob.follower.Close(); err != nil {
		ob.start.tell("the recording ended early: %v", err)
	}
}

// tell prints a shim's message where the command's own errors go.
func (s startMsg) tell(format string, args ...any) {
	var to io.Writer = os.Stderr
	if log, err := os.OpenFile(s.Log, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		defer log.Close()
		to = log
	}
	fmt.Fprintln(to, "offstage:", text.Safe(fmt.Sprintf(format, args...)))
}
