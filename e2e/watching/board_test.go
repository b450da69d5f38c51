//go:build linux

package watching

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// legible is a script that returns the text of an element that a person can read: the runs of text that have a width, and
// that lie inside the card or row.
const legible = `element => {
	const box = element.closest("li").getBoundingClientRect(), walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), range = new Range();
	let text = "";
	while (walker.nextNode()) {
		range.selectNode(walker.currentNode);
		const { width, left, right, bottom } = range.getBoundingClientRect();
		if (width > 0 && left >= box.left && right <= box.right && bottom <= box.bottom) text += range;
	}
	return text;
}`

// tellsApart waits until n elements match a selector, and no two of them read the same.
func (u user) tellsApart(selector string, n int) {
	u.t.Helper()
	u.await(fmt.Sprintf(`(all => all.length + " " + new Set(all).size)([...document.querySelectorAll(%q)].map(%s))`, selector, legible), fmt.Sprint(n, n))
}

func (u user) setWindow(width, height int) {
	u.t.Helper()
	u.call("Emulation.setDeviceMetricsOverride", devtools.Params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

// clickAgain double-clicks an element, and calls between after the first click.
func (u user) clickAgain(first string, between func()) {
	u.t.Helper()
	u.eval(`addEventListener("mousedown", (e) => window.clickedAt = e.clientX + " " + e.clientY, { capture: true, once: true })`)
	u.click(first)
	var x, y float64
	_, err := fmt.Sscan(u.eval("clickedAt"), &x, &y)
	rig.Check(u.t, err)
	between()
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		u.call("Input.dispatchMouseEvent", devtools.Params{"type": kind, "x": x, "y": y, "button": "left", "clickCount": 2})
	}
}

// showsOnScreen waits until an element, as the browser draws it, has some of a colour.
func (u user) showsOnScreen(selector string, want rgb) {
	u.t.Helper()
	rig.Await(u.t, selector+" to show "+want.String(), func() bool {
		var box image.Rectangle
		got, _ := u.try(`(b => [b.left, b.top, b.right, b.bottom].map(Math.round).join(" "))(` + find(selector) + `.getBoundingClientRect())`)
		if _, err := fmt.Sscan(got, &box.Min.X, &box.Min.Y, &box.Max.X, &box.Max.Y); err != nil {
			return false
		}
		png, err := u.conn.Capture(u.Context(), u.session, devtools.Params{"format": "png"})
		rig.Check(u.t, err)
		m, _, err := image.Decode(bytes.NewReader(png))
		rig.Check(u.t, err)
		for y := box.Min.Y; y < box.Max.Y; y++ {
			for x := box.Min.X; x < box.Max.X; x++ {
				if r, g, b, _ := m.At(x, y).RGBA(); want.near(rgb(r>>8<<16 | g>>8<<8 | b>>8)) {
					return true
				}
			}
		}
		return false
	})
}

// zoneThatWentBack returns a time zone file in which the clocks went back by an hour a minute ago.
func zoneThatWentBack() string {
	file := append([]byte("TZif"), make([]byte, 16)...)
	for _, n := range []int64{0, 0, 0, 1, 2, 4, time.Now().Unix() - 60} { // the counts of each table, and then the one transition
		file = binary.BigEndian.AppendUint32(file, uint32(n))
	}
	file = append(file, 1)
	for i, hours := range []int32{-4, -5} {
		file = append(binary.BigEndian.AppendUint32(file, uint32(hours*3600)), byte(1-i), byte(2*i))
	}
	return string(file) + "S\x00W\x00"
}

func slotFor(t *testing.T, c *client.Client, r protocol.LeaseRequest) int64 {
	t.Helper()
	r.Desktop = new(false)
	grant, err := c.Lease(t.Context(), r)
	rig.Check(t, err)
	return grant.Lease
}

func TestTheBoardWithManyRuns(t *testing.T) {
	w := newWorld(t)
	w.StopBroker()
	w.Setenv("TZ", w.Write("zone", zoneThatWentBack()))
	w.Broker("--spares", 0, "--max", 64)
	u, c := w.signedIn(), w.Client()
	long := strings.Repeat("--reporter=line ", 20)
	for shard := range 12 {
		w.Start("offstage", "run", "--no-desktop", "--", "sh", "-c", "exec sleep 999", long, fmt.Sprint("--shard=", shard+1))
	}
	runs := w.AwaitLeases(12)
	for i := range 38 {
		slotFor(t, c, protocol.LeaseRequest{Tag: fmt.Sprint("test ", long, "--project=", i%2, " ", long, "--seed=", i/2, " ", long)})
	}

	t.Log("Titles that differ at their ends, or in the middle, can be told apart.")
	for _, width := range []int{320, 900, 1600} {
		u.setWindow(width, 900)
		u.tellsApart(".card h3", 50)
		rig.Equal(t, "the page scrolls sideways", u.eval("document.documentElement.scrollWidth > innerWidth"), "false")
	}
	rig.Equal(t, "a title is long", u.eval(`[...document.querySelectorAll(".card h3")].map(`+legible+`).some((title) => title.length > 100)`), "false")

	t.Log("So can folders, and a tag with nothing to see is not used as a title.")
	for _, tree := range []string{"fix-cart", "fix-login"} {
		slotFor(t, c, protocol.LeaseRequest{Tag: "npm test", Folder: "/home/ada/projects/shop/" + tree + "/packages/storefront/web/application"})
	}
	u.tellsApart(".card:nth-child(n + 51) .folder", 2)
	for _, tag := range []string{"   ", "\t\n", "\u200b\u3164\u00a0", "\u202e"} {
		lease := slotFor(t, c, protocol.LeaseRequest{Tag: tag})
		u.await(find(card(lease)+" h3")+".textContent", fmt.Sprint("Lease ", lease))
	}

	t.Log("Ages are right after the clocks have gone back, even if the user's own clock is wrong.")
	u.eval(`{ const now = Date.now; Date.now = () => now() + 5 * 3600_000 }`)
	fresh := slotFor(t, c, protocol.LeaseRequest{Tag: "שלום (2)"})
	u.reads(card(fresh), "שלום (2)")
	u.await(`/^(\d+m )?[1-9]\d*s$/.test(`+find(card(fresh)+" time")+`.textContent)`, "true")

	t.Log("The search finds words in any order, also in the parts of a title that are cut.")
	const found = `[...document.querySelectorAll(".card")].filter((card) => card.checkVisibility()).length`
	for words, want := range map[string]string{"SHARD=1 reporter": "4", "fix-login": "1", "lease 57": "1", "absent": "0"} {
		u.types("/" + words)
		u.await(found, want)
		u.press("Escape")
		u.await(found, "57")
		u.eval("document.activeElement.blur()")
	}

	t.Log("The focus passes to the next card when one is ended by keyboard.")
	u.eval(find(card(runs[5].Lease)+" .end") + ".focus()")
	u.press("Enter", "Tab", "Enter")
	u.lacks(card(runs[5].Lease))
	u.await(`"#" + document.activeElement.id`, card(runs[6].Lease))

	t.Log("It is no error to end a lease that has gone, whether or not the page knows that yet.")
	u.click(card(runs[6].Lease) + " .end")
	w.Must("offstage", "end", runs[6].Lease)
	u.lacks(card(runs[6].Lease))
	u.click("#yes")
	u.await(`"#" + document.activeElement.id`, card(runs[7].Lease))
	for _, gone := range []string{fmt.Sprint("lease-", runs[6].Lease), "surface-s99", fmt.Sprint("slot-", runs[0].Slot)} {
		rig.Equal(t, gone, u.eval(`import("/ui/broker.js").then(({ call }) => call("end/`+gone+`", { method: "POST" })).then(({ ok }) => ok)`), "true")
	}
	rig.Equal(t, "the error", u.eval(find("#toast")+".textContent"), "")

	t.Log("Selected events stay where they are, while more arrive than the broker keeps and the queue above them grows.")
	u.eval(`window.row = document.querySelector("#events li:nth-child(2)"); getSelection().selectAllChildren(row)`)
	const selected = `Math.round(row.getBoundingClientRect().top) + " " + getSelection()`
	before := u.eval(selected)
	for range 55 {
		rig.Check(t, c.Release(w.Context(), slotFor(t, c, protocol.LeaseRequest{})))
	}
	for range 64 - 55 {
		slotFor(t, c, protocol.LeaseRequest{})
	}
	for _, tag := range []string{"first waiter", "second waiter"} {
		w.Start("offstage", "run", "--no-desktop", "--tag", tag, "--", "true")
		u.reads("#events", tag)
	}
	rig.Equal(t, "the selected row", u.eval(selected), before)
	u.click("#events .news")
	u.await(find("#events .rows")+".scrollTop", "0")

	t.Log("A link in the queue finds a card that the search has hidden.")
	u.types("/absent")
	u.reads("#unfound", "No card")
	u.click("#queue .link")
	u.await("document.activeElement.className", "card")
}

func TestTheBoardShowsDesktopsWhole(t *testing.T) {
	w := newWorld(t, "--max", 3)
	u := w.signedIn()
	u.setWindow(1400, 900)
	corner := func(screen string) string {
		return w.Must("offstage", "run", "--detach", "--screen", screen, "--", "xterm", "-bg", orange, "-geometry", "40x10-0-0", "-e", "sleep", 999)
	}
	tall, wide := corner("400x1600"), corner("2000x300")
	u.showsOnScreen(card(tall)+" .screen", orange)
	u.showsOnScreen(card(wide)+" .screen", orange)

	t.Log("The message about a failed picture goes with the next picture.")
	u.call("Network.enable", nil)
	u.call("Network.setBlockedURLs", devtools.Params{"urls": []string{"*/picture/*"}})
	u.reads(card(tall), "The broker did not answer")
	u.call("Network.setBlockedURLs", devtools.Params{"urls": []string{}})
	u.showsOnScreen(card(tall)+" .screen", orange)
	rig.Equal(t, "the message", u.eval(find(card(tall)+" .blank")+".textContent"), "")

	t.Log("A double click takes over once, and the first click after the viewer has closed opens a card.")
	u.watch(card(wide))
	u.clickAgain("#take", func() { u.reads("#mode", "You are in control") })
	rig.Equal(t, "the button", u.eval(find("#take")+".textContent"), "Hand back")
	u.click("#stage canvas")
	u.eval(find("#viewer") + ".close()")
	u.watch(card(tall))
	u.await(find("#stage canvas")+".width", "400")
	u.click("#stage canvas")
	u.press("Escape")
	u.watch(card(wide))
	u.click("#leave")

	t.Log("A request that waits for a dirty desktop points to it.")
	grant, c := w.Lease(protocol.LeaseRequest{Screen: "640x480"})
	w.Window(grant)
	rig.Check(t, c.Release(w.Context(), grant.Lease))
	waiter := w.Start("offstage", "run", "--", "true")
	u.reads("#queue", "slot 3 is dirty")
	u.await(`/^(\d+m )?[1-9]\d*s$/.test(`+find("#queue time")+`.textContent)`, "true")
	u.click("#queue .link:last-of-type")
	u.await("document.activeElement.id", "slot-3")
	u.click("#slot-3 .end")
	u.click("#yes")
	waiter.Exits(0)
}

func TestTheBoardKeepsProfilesApart(t *testing.T) {
	w := newWorld(t)
	u := w.signedIn()
	u.setWindow(1400, 900)
	long := strings.Repeat("customer ", 30)
	var released time.Time
	for _, name := range []string{long + "b", long + "a"} {
		h := w.browser("", protocol.BrowserRequest{Profile: name, Headless: true}, "")
		released = time.Now()
		h.release()
	}
	u.tellsApart("#profiles b", 2)
	u.tellsApart("#unleased h3", 2)
	u.await(`document.querySelectorAll(".badge.idle").length`, "2")

	t.Log("The second click on Stop does not reach the card that has moved under the pointer.")
	first := "#" + u.eval(find("#unleased .card")+".id")
	u.clickAgain(first+" .end", func() { u.lacks(first) })
	rig.Equal(t, "the second card is being stopped", u.eval(`document.querySelectorAll(".card:not(.ending) .idle").length + `+find("#toast")+".textContent"), "1")

	t.Log("A profile was used when its last lease ended, and not when its browser stopped.")
	stopped := time.Now()
	w.Must("offstage", "end", "--idle")
	u.await(`document.querySelectorAll("#profiles time").length`, "2")
	used, err := time.Parse(time.RFC3339, u.eval(find("#profiles time")+".dateTime"))
	rig.Check(t, err)
	if used.Before(released.Truncate(time.Millisecond)) || !used.Before(stopped) {
		t.Errorf("the profile was used at %s, but released at %s and stopped at %s", used, released, stopped)
	}
}
