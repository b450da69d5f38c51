package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/hint"
	"github.com/offstage-dev/offstage/internal/text"
)

// screenshotPatience is the longest that a screenshot may put off a command's end.
const screenshotPatience = 25 * time.Second

// formats are ffmpeg's options for each kind of video. Each writes out every
// frame as it comes and needs no trailer, so that a file plays however it ends.
var formats = map[string]string{
	".mp4":  "-preset ultrafast -tune zerolatency -movflags +empty_moov+default_base_moof+frag_every_frame",
	".mkv":  "-preset ultrafast -tune zerolatency -cluster_time_limit 1",
	".webm": "-c:v libvpx -b:v 2M -deadline realtime -cpu-used 8 -lag-in-frames 0 -cluster_time_limit 1",
}

// capture says what to keep of a command's screen. Its paths are bytes, as they need not be UTF-8.
type capture struct {
	Broker     client.Options
	Lease      int64
	Screenshot []byte
	// Recorder is the command line that writes Video.
	Recorder []string
	Video    []byte
}

// planCapture finds out now what would otherwise fail after a long run.
func planCapture(o Options, pipe string) (capture, error) {
	c := capture{Screenshot: []byte(o.Screenshot), Video: []byte(o.Record)}
	c.Broker = client.Options{Pipe: pipe, URL: o.URL, Token: o.Token, Name: "offstage run", NoStart: true}
	if err := checkWritable("--screenshot", o.Screenshot); err != nil || o.Record == "" {
		return c, err
	}
	format, known := formats[strings.ToLower(filepath.Ext(o.Record))]
	if runtime.GOOS != "linux" {
		return c, errors.New("--record records X desktops, which only Linux has")
	} else if !known {
		return c, fmt.Errorf("--record %s: the name must end in .mp4, .mkv or .webm", o.Record)
	}
	ffmpeg, err := hint.Find("ffmpeg")
	if err != nil {
		return c, fmt.Errorf("cannot record: %w", err)
	}
	c.Recorder = append([]string{ffmpeg}, strings.Fields(format)...)
	return c, checkWritable("--record", o.Record)
}

// checkWritable leaves the file as it was, or absent.
func checkWritable(flag, path string) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		defer os.Remove(path)
	} else if errors.Is(err, fs.ErrExist) {
		file, err = os.OpenFile(path, os.O_WRONLY, 0)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return file.Close()
}

// Screenshot returns a PNG of a lease's browser, or if it has none or desktop is set, of its desktop.
func Screenshot(ctx context.Context, c *client.Client, lease int64, desktop bool) ([]byte, error) {
	var reply struct{ PNG []byte }
	err := c.Call(ctx, "screenshot", map[string]any{"lease": lease, "desktop": desktop}, &reply)
	return reply.PNG, err
}

// saveScreen takes the screenshot, if one was asked for, and returns a clause that says how that went.
func (c capture) saveScreen(ctx context.Context) string {
	if len(c.Screenshot) == 0 {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, screenshotPatience)
	defer cancel()
	broker, err := client.Connect(ctx, c.Broker)
	if err == nil {
		defer broker.Close()
		var png []byte
		if png, err = Screenshot(ctx, broker, c.Lease, false); err == nil {
			err = os.WriteFile(string(c.Screenshot), png, 0o666)
		}
	}
	if err != nil {
		return text.Safe("; its screen could not be saved: " + err.Error())
	}
	return text.Safe("; its screen is in " + string(c.Screenshot))
}
