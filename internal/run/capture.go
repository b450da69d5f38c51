package run

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/run/evidence"
	"github.com/offstage-dev/offstage/internal/run/video"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/util/files"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// screenshotTimeout is the longest that taking a screenshot may delay the end of a command.
const screenshotTimeout = 25 * time.Second

// capture describes what to save of a command's screens. The paths are []byte because they may not be valid UTF-8,
// which JSON strings require.
type capture struct {
	Broker     client.Options
	Lease      int64
	Screenshot []byte
	FFmpeg     []byte // empty if ffmpeg is not installed or not needed
	// DesktopVideo and BrowserVideo are the files of --record.
	DesktopVideo, BrowserVideo []byte
	Artifacts                  []byte
	// Summary is set, as far as it is known before the command starts, if there are videos or Artifacts.
	Summary *evidence.Summary
	// Private holds the values that may be or contain secrets, apart from the command's arguments and variables, as NAME=VALUE.
	Private []string
	// Deadline is when an attached command's --timeout passes, or zero.
	Deadline time.Time
}

// planCapture checks the options for screenshots, recordings and evidence before the command starts, so that a mistake
// is not discovered only after a long run.
func planCapture(o Options, pipe string) (capture, error) {
	c := capture{Screenshot: []byte(o.Screenshot)}
	c.Broker = client.Options{Pipe: pipe, URL: o.URL, Token: o.Token, Name: "offstage run", NoStart: true}
	if o.Screenshot != "" {
		if err := files.CheckWritable(o.Screenshot); err != nil {
			return c, fmt.Errorf("--screenshot: %w", err)
		}
	}
	if o.Artifacts != "" {
		dir, err := filepath.Abs(o.Artifacts)
		if err == nil {
			err = files.CheckFolder(dir)
		}
		if err != nil {
			return c, fmt.Errorf("--artifacts: %w", err)
		}
		ffmpeg, _ := hint.Find("ffmpeg")
		c.Artifacts, c.FFmpeg = []byte(dir), []byte(ffmpeg)
	}
	if o.Record == "" {
		return c, nil
	}
	return c, c.planRecording(o.Record, o.Request)
}

func (c *capture) planRecording(file string, r protocol.LeaseRequest) error {
	if video.OutputOptions(file) == nil {
		return fmt.Errorf("--record %s: the name must end in .mp4, .mkv or .webm", file)
	}
	ffmpeg, err := hint.Find("ffmpeg")
	if err != nil {
		return fmt.Errorf("cannot record: %w", err)
	}
	c.FFmpeg = []byte(ffmpeg)
	if r.Desktop == nil || *r.Desktop {
		extension := filepath.Ext(file)
		c.DesktopVideo, file = []byte(file), strings.TrimSuffix(file, extension)+"-browser"+extension
	}
	if r.Browser != nil {
		c.BrowserVideo = []byte(file)
	}
	for _, file := range c.videos() {
		if err := files.CheckWritable(file); err != nil {
			return fmt.Errorf("--record: %w", err)
		}
	}
	return nil
}

func (c capture) videos() (names []string) {
	for _, name := range [][]byte{c.DesktopVideo, c.BrowserVideo} {
		if len(name) > 0 {
			names = append(names, string(name))
		}
	}
	return names
}

// under completes the plan once the lease has been granted.
func (c capture) under(o Options, grant protocol.Grant) capture {
	if c.Lease = grant.Lease; o.Record == "" && o.Artifacts == "" {
		return c
	}
	c.Summary, c.Private = summarize(o, grant), []string{"token=" + o.Token}
	if b := o.Request.Browser; b != nil {
		c.Private = append(c.Private, "proxy="+b.Proxy)
	}
	return c
}

// Screenshot returns a PNG of a lease's browser. If the lease has no browser, or desktop is set, the PNG shows
// the lease's desktop.
func Screenshot(ctx context.Context, c *client.Client, lease int64, desktop bool) ([]byte, error) {
	var reply struct{ PNG []byte }
	err := c.Call(ctx, "screenshot", map[string]any{"lease": lease, "desktop": desktop}, &reply)
	return reply.PNG, err
}

// saveScreen saves the screenshot, if one was requested. It returns text to append to the timeout message, which
// gives the file's name or the reason for failure.
func (c capture) saveScreen(ctx context.Context) string {
	if len(c.Screenshot) == 0 {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, screenshotTimeout)
	defer cancel()
	broker, err := client.Connect(ctx, c.Broker)
	if err == nil {
		defer broker.Close()
		var png []byte
		if png, err = Screenshot(ctx, broker, c.Lease, false); err == nil {
			err = files.Write(string(c.Screenshot), png)
		}
	}
	if err != nil {
		return text.Safe("; its screen could not be saved: " + err.Error())
	}
	return text.Safe("; its screen is in " + string(c.Screenshot))
}
