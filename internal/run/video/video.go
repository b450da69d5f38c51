// Package video has ffmpeg make a video from PNG pictures that come at any times and in any sizes.
package video

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Timeout is how long ffmpeg has to write its first frame, and later to finish its file.
const Timeout = 30 * time.Second

// ticksPerSecond is the precision of a picture's time. ffmpeg takes it for the frame rate of a video that has no fixed one.
const ticksPerSecond = 30

// formats holds ffmpeg's options for each video file extension. Each format writes every frame as it arrives and
// needs no trailer, so the file is playable even if ffmpeg is killed. libvpx has one thread, because its threads spin
// while they wait for each other, which makes it several times slower on a busy machine.
var formats = map[string]string{
	".mp4":  "-preset ultrafast -tune zerolatency -movflags +empty_moov+default_base_moof+frag_every_frame",
	".mkv":  "-preset ultrafast -tune zerolatency -cluster_time_limit 1",
	".webm": "-c:v libvpx -threads 1 -b:v 2M -qmax 40 -deadline realtime -cpu-used 8 -lag-in-frames 0 -cluster_time_limit 1",
}

// OutputOptions returns the end of ffmpeg's command line for writing a file, or nil if its extension is not a known one.
func OutputOptions(file string) []string {
	format, known := formats[strings.ToLower(filepath.Ext(file))]
	if !known {
		return nil
	}
	return append(strings.Fields("-pix_fmt yuv420p -flush_packets 1 "+format), "file:"+file) // players expect yuv420p
}

// Launcher starts a program that must outlive the command's processes.
type Launcher func(proc.Command) (child *proc.Child, kill func(), err error)

// FFmpeg says how to start ffmpeg.
type FFmpeg struct {
	Path   string
	Launch Launcher
}

// encoder is a running ffmpeg. It is given the pictures in the IVF format, which adds only a time to each.
type encoder struct {
	child  *proc.Child
	kill   func()
	input  *os.File
	output *proc.Output
	// writing is closed once ffmpeg has written a frame.
	writing chan struct{}

	last     []byte
	lastTick int64
}

// defaultSize is the size of a video that has no picture to begin with.
var defaultSize = image.Pt(1280, 720)

// black stands in for a picture of nothing.
var black = sync.OnceValue(func() []byte {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, 16, 16)))
	return file.Bytes()
})

// start starts ffmpeg. The video is as large as the model picture, and other pictures are scaled to fit. The filters, if
// any, end with a comma.
func (f FFmpeg) start(file string, model []byte, filters string) (_ *encoder, err error) {
	size := defaultSize
	if config, err := png.DecodeConfig(bytes.NewReader(model)); err == nil {
		size = image.Pt(config.Width+config.Width%2, config.Height+config.Height%2) // yuv420p needs even dimensions
	}
	fit := fmt.Sprintf("scale=%[1]d:%[2]d:force_original_aspect_ratio=decrease,format=yuv420p,pad=%[1]d:%[2]d:-1:-1,%[3]ssetsar=1", size.X, size.Y, filters)
	args := slices.Concat([]string{f.Path},
		strings.Fields("-y -loglevel error -progress pipe:1 -probesize 32 -fpsprobesize 0 -threads 1 -f ivf -i pipe:0 -vf "+fit), OutputOptions(file))

	var ours, theirs [3]*os.File
	defer func() {
		for i := range theirs {
			if _ = theirs[i].Close(); err != nil {
				_ = ours[i].Close()
			}
		}
	}()
	theirs[0], ours[0], err = os.Pipe()
	for i := 1; i < len(ours) && err == nil; i++ {
		ours[i], theirs[i], err = os.Pipe()
	}
	if err != nil {
		return nil, err
	}
	e := &encoder{input: ours[0], output: &proc.Output{}, writing: make(chan struct{}), lastTick: -1}
	// Its own process group keeps Ctrl-C from reaching ffmpeg.
	if e.child, e.kill, err = f.Launch(proc.Command{Path: f.Path, Args: args, Env: os.Environ(), Files: theirs[:], OwnGroup: true, Tethered: true}); err != nil {
		return nil, err
	}
	go AwaitProgress(ours[1], e.writing)
	go func(stderr *os.File) { _, _ = io.Copy(e.output, stderr); _ = stderr.Close() }(ours[2])
	_, _ = e.input.Write(ivfHeader(size))
	return e, nil
}

// AwaitProgress reads what ffmpeg's -progress option writes, and closes first when that begins.
func AwaitProgress(progress *os.File, first chan<- struct{}) {
	defer progress.Close()
	if n, _ := progress.Read(make([]byte, 1)); n > 0 {
		close(first)
	}
	_, _ = io.Copy(io.Discard, progress)
}

func ivfHeader(size image.Point) []byte {
	header := []byte("DKIF\x00\x00\x20\x00MPNG") // the signature, the version, the header's size and the codec
	header = binary.LittleEndian.AppendUint16(header, uint16(size.X))
	header = binary.LittleEndian.AppendUint16(header, uint16(size.Y))
	header = binary.LittleEndian.AppendUint32(header, ticksPerSecond)
	header = binary.LittleEndian.AppendUint32(header, 1)
	return append(header, make([]byte, 8)...) // the number of frames is not known
}

// write adds a picture, which is nil for black. It ignores errors, because they mean that ffmpeg has exited.
func (e *encoder) write(picture []byte, at time.Duration) {
	if picture == nil {
		picture = black()
	}
	// When the size changes, ffmpeg starts its filters again, and would lose the time for which the last picture was shown.
	const sizeAndDepth = 26 // how much of a PNG it takes to know them
	if len(e.last) >= sizeAndDepth && !bytes.HasPrefix(picture, e.last[:sizeAndDepth]) {
		e.write(e.last, at)
	}
	e.last, e.lastTick = picture, max(int64(at*ticksPerSecond/time.Second), e.lastTick+1)
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(picture)))
	_, _ = e.input.Write(binary.LittleEndian.AppendUint64(header, uint64(e.lastTick)))
	_, _ = e.input.Write(picture)
}

// finish ends the video, and waits for ffmpeg.
func (e *encoder) finish() error {
	if _ = e.input.Close(); e.child.Wait() != 0 {
		return e.exited()
	}
	return nil
}

func (e *encoder) exited() error {
	return e.output.Explain(fmt.Sprint("ffmpeg exited with status ", e.child.Wait()))
}
