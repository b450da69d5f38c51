//go:build unix

package run

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/run/video"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// record starts the recordings and the observer that start asks for, and waits for their first frames. On failure it
// sends a report and returns false. They keep running after the rest of the tree has ended, until stop is called.
func (o *owner) record(start startMsg) (stop func(), ok bool) {
	if start.Capture.Summary == nil {
		return func() {}, true
	}
	catch(make(chan os.Signal, 1), syscall.SIGPIPE) // a message to a closed pipe must not kill the shim
	var helpers sync.Map                            // the pids of the children that are not the command's
	spared := o.exempt
	o.exempt = func(pid int) bool { _, ours := helpers.Load(pid); return ours || spared(pid) }
	launch := func(c proc.Command) (*proc.Child, func(), error) {
		child, err := o.tree.Start(c)
		if err != nil {
			return nil, nil, err
		}
		helpers.Store(child.PID, true)
		go func() { child.Wait(); helpers.Delete(child.PID) }()
		return child, func() { o.tree.Signal(child, syscall.SIGKILL) }, nil
	}

	stopGrabbing, failed := func() {}, report{Status: StatusFailed}
	err := start.Capture.makeVideoFolders()
	// ffmpeg can read an X server by itself, and then draws the pointer too.
	if err == nil && len(start.Capture.DesktopVideo) > 0 && start.Env.Set["DISPLAY"] != "" && start.Env.Set["WAYLAND_DISPLAY"] == "" {
		stopGrabbing, err = o.grab(start)
		start.Capture.DesktopVideo = nil
	}
	if err == nil {
		o.observer, err = observe(start, launch)
	}
	if err == nil {
		for _, pid := range o.tree.Roots(o.exempt) { // that ffmpeg, and the helper that reaches a broker on another machine
			helpers.Store(pid, true)
		}
		// The command may run on in a hold, and be given a pid that one of them had.
		return func() { stopGrabbing(); o.observer.close(); helpers.Clear() }, true
	}
	if sig, interrupted := errors.AsType[interruptedBy](err); interrupted {
		failed = report{Status: 128 + int(sig), Ended: true}
	} else {
		failed.Failure = "cannot record: " + err.Error()
	}
	o.tree.End(proc.Grace, spared)
	o.status = failed.Status
	o.link.send(failed)
	return nil, false
}

// interruptedBy is the error of a wait that a signal has ended.
type interruptedBy syscall.Signal

func (sig interruptedBy) Error() string { return syscall.Signal(sig).String() }

// grab starts an ffmpeg that records the X desktop, and waits for its first frame.
func (o *owner) grab(start startMsg) (stop func(), err error) {
	progress, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	recording := make(chan struct{})
	go video.AwaitProgress(progress, recording)
	args := slices.Concat([]string{string(start.Capture.FFmpeg)},
		strings.Fields("-nostdin -y -loglevel error -progress pipe:3 -probesize 32 -f x11grab -framerate 15 -i "+start.Env.Set["DISPLAY"]),
		strings.Fields("-vf pad=ceil(iw/2)*2:ceil(ih/2)*2"), // the pixel format needs even dimensions
		video.OutputOptions(string(start.Capture.DesktopVideo)))
	// The recorder gets its own process group, so that Ctrl-C reaches only the command.
	ffmpeg, output, err := o.tree.StartLogged(proc.Command{Path: args[0], Args: args, Env: start.Env.Environ(), OwnGroup: true, Tethered: true}, theirs)
	if _ = theirs.Close(); err != nil {
		return nil, err
	}
	select {
	case <-recording:
		return func() { o.stopGrabbing(start, ffmpeg, output) }, nil
	case <-ffmpeg.Done():
		return nil, output.Explain(fmt.Sprint("ffmpeg exited with status ", ffmpeg.Wait()))
	case <-time.After(video.Timeout):
		return nil, fmt.Errorf("ffmpeg wrote no frame within %s", video.Timeout)
	case sig := <-o.signals:
		return nil, interruptedBy(sig.(syscall.Signal))
	}
}

func (o *owner) stopGrabbing(start startMsg, ffmpeg *proc.Child, output *proc.Output) {
	select {
	case <-ffmpeg.Done():
		start.tell("%v", output.Explain(fmt.Sprint("the recording ended early: ffmpeg exited with status ", ffmpeg.Wait())))
		return
	default:
	}
	o.tree.Signal(ffmpeg, syscall.SIGTERM)
	defer time.AfterFunc(video.Timeout, func() { o.tree.Signal(ffmpeg, syscall.SIGKILL) }).Stop()
	ffmpeg.Wait()
}
