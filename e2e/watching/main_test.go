//go:build linux

// Package watching tests screenshots, recordings, metrics and the page, on real X servers and in real Chromium.
package watching

import (
	"bytes"
	"fmt"
	"image"
	_ "image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

// rgb is a colour, as 0xRRGGBB.
type rgb int

// The three channels of each colour differ, so that swapped channels would be noticed.
const orange, teal rgb = 0xf08020, 0x1090c0

func (c rgb) String() string { return fmt.Sprintf("#%06x", int(c)) }

// near reports whether two colours are equal, within the error of a lossy format.
func (c rgb) near(other rgb) bool {
	return !slices.ContainsFunc([]int{0, 8, 16}, func(shift int) bool {
		difference := c>>shift&0xff - other>>shift&0xff
		return difference < -12 || difference > 12
	})
}

// world is a rig with a broker, and a site whose pages take their content from their URLs.
type world struct {
	*rig.Rig
	t    *testing.T
	api  protocol.HTTP
	site string
}

func newWorld(t *testing.T, flags ...any) *world {
	t.Helper()
	t.Parallel()
	rig.Need(t, "Xvfb")
	rig.Need(t, "xterm")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "<!doctype html><meta charset=utf-8>", r.URL.Query().Get("html"))
	}))
	t.Cleanup(site.Close)
	w := &world{Rig: rig.New(t), t: t, site: site.URL}
	w.Broker(append([]any{"--spares", 0}, flags...)...)
	rig.Check(t, w.Client().Call(w.Context(), "http", nil, &w.api))
	return w
}

// xterm is a command that fills a small screen with one colour while it runs a script.
func xterm(c rgb, script string) []string {
	return []string{"xterm", "-bg", c.String(), "-geometry", "140x60+0+0", "-e", "sh", "-c", script}
}

// desktop starts a run that shows an xterm, and returns its lease.
func (w *world) desktop(tag string, c rgb, script string) string {
	w.t.Helper()
	return w.Must("offstage", "run", "--detach", "--screen", "640x480", "--tag", tag, "--", xterm(c, script))
}

// holder has a browser lease.
type holder struct {
	*tab
	protocol.Grant
	client *client.Client
}

func (w *world) browser(tag string, b protocol.BrowserRequest, html string) holder {
	w.t.Helper()
	rig.Need(w.t, "chromium")
	grant, c := w.Lease(protocol.LeaseRequest{Tag: tag, Browser: &b, Wait: true})
	h := holder{tab: w.tabAt(grant.Browser.CDPURL), Grant: grant, client: c}
	if html != "" {
		h.show(html)
	}
	return h
}

func (h holder) release() { rig.Check(h.t, h.client.Release(h.Context(), h.Lease)) }

func filled(c rgb) string { return "<body style='background:" + c.String() + "'>" }

// fetch makes a request. The headers are alternating names and values.
func (w *world) fetch(method, path, body string, headers ...string) (status int, header http.Header, text string) {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.Context(), method, w.api.URL+path, strings.NewReader(body))
	rig.Check(w.t, err)
	request.Close = true
	for header := range slices.Chunk(headers, 2) {
		if request.Header.Set(header[0], header[1]); header[0] == "Host" {
			request.Host = header[1]
		}
	}
	response, err := http.DefaultClient.Do(request)
	rig.Check(w.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	rig.Check(w.t, err)
	return response.StatusCode, response.Header, string(content)
}

// get is like fetch, but sends the API's token.
func (w *world) get(path string) (status int, text string) {
	w.t.Helper()
	status, _, text = w.fetch("GET", path, "", "Authorization", "Bearer "+w.api.Token)
	return status, text
}

// middle returns the colour at the centre of a PNG, and its size.
func middle(t *testing.T, png string) (rgb, image.Point) {
	t.Helper()
	m, _, err := image.Decode(bytes.NewReader([]byte(png)))
	rig.Check(t, err)
	size := m.Bounds().Size()
	r, g, b, _ := m.At(size.X/2, size.Y/2).RGBA()
	return rgb(r>>8<<16 | g>>8<<8 | b>>8), size
}

// awaitScreen waits until the centre of a lease's screenshot has a colour.
func (w *world) awaitScreen(lease any, want rgb, flags ...string) (size image.Point) {
	w.t.Helper()
	rig.Await(w.t, "the screen to be "+want.String(), func() bool {
		w.Must("offstage", "screenshot", lease, "-o", "shots/shot.png", flags)
		var got rgb
		got, size = middle(w.t, w.Read("shots/shot.png"))
		return got.near(want)
	})
	return size
}
