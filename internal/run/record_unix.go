//go:build unix

package run

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/text"
)

// recorderPatience is how long ffmpeg has to begin its file, and to finish it.
const recorderPatience = 30 * time.Second

// record starts the order's recorder, if it has one, and waits for its first frame.
// If it cannot, it reports why. The recorder outlasts the tree, until stop.
func (o *owner) record(start order) (stop func(), ok bool) {
	if start.Capture.Recorder == nil {
		return func() {}, true
	}
	ffmpeg, output, rolling, err := o.startRecorder(start)
	if err != nil {
		o.link.send(report{Status: StatusFailed, Failure: "cannot record: " + err.Error()})
		return nil, false
	}
	failed := report{Status: StatusFailed}
	select {
	case <-rolling:
		spared := o.spare
		o.spare = func(pid int) bool { return pid == ffmpeg.PID || spared(pid) }
		return func() { o.stopRecorder(start, ffmpeg, output) }, true
	case <-ffmpeg.Done():
		failed.Failure = output.Explain(fmt.Sprint("cannot record: ffmpeg exited with status ", ffmpeg.Wait())).Error()
	case <-time.After(recorderPatience):
		failed.Failure = fmt.Sprint("cannot record: ffmpeg wrote no frame within ", recorderPatience)
	case sig := <-o.signals:
		failed = report{Status: 128 + int(sig.(syscall.Signal)), Ended: true}
	}
	o.tree.End(proc.Grace, o.spare)
	o.status = failed.Status
	o.link.send(failed)
	return nil, false
}

func (o *owner) startRecorder(start order) (ffmpeg *proc.Child, output *proc.Output, rolling <-chan struct{}, err error) {
	progress, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer theirs.Close()
	first := make(chan struct{})
	go func() {
		defer progress.Close()
		if n, _ := progress.Read(make([]byte, 1)); n > 0 {
			close(first)
		}
		_, _ = io.Copy(io.Discard, progress)
	}()
	program, format := start.Capture.Recorder[:1], start.Capture.Recorder[1:]
	args := slices.Concat(program,
		strings.Fields("-nostdin -y -loglevel error -progress pipe:3 -probesize 32 -f x11grab -framerate 15 -i "+start.Env["DISPLAY"]),
		strings.Fields("-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -flush_packets 1"), // players want these pixels, and they want even sizes
		format, []string{"file:" + string(start.Capture.Video)})
	// In a group of its own, as Ctrl-C is for the command to decide on.
	ffmpeg, output, err = o.tree.StartLogged(proc.Command{Path: args[0], Args: args, Env: proc.Environ(start.Env), OwnGroup: true, Tethered: true}, theirs)
	return ffmpeg, output, first, err
}

func (o *owner) stopRecorder(start order, ffmpeg *proc.Child, output *proc.Output) {
	select {
	case <-ffmpeg.Done():
		var to io.Writer = os.Stderr
		if log, err := os.OpenFile(start.Log, os.O_WRONLY|os.O_APPEND, 0); err == nil {
			defer log.Close()
			to = log
		}
		why := output.Explain(fmt.Sprint("the recording ended early: ffmpeg exited with status ", ffmpeg.Wait()))
		fmt.Fprintln(to, "offstage:", text.Safe(why.Error()))
		return
	default:
	}
	o.tree.Signal(ffmpeg, syscall.SIGTERM)
	defer time.AfterFunc(recorderPatience, func() { o.tree.Signal(ffmpeg, syscall.SIGKILL) }).Stop()
	ffmpeg.Wait()
}
