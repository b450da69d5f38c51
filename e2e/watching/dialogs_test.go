//go:build linux

package watching

import (
	"crypto/md5"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestDialogsAreShownAndAnswered(t *testing.T) {
	s := newSession(t, protocol.BrowserRequest{})
	h, u := s.h, s.u

	s.step("a prompt keeps its default, and takes Enter, typing and Escape")
	s.button(`window.got = [1, 2, 3, 4].map((n) => String(prompt('Name ' + n, 'x'))).join()`)
	u.asked("Name 1", s.site)
	u.press("Enter")
	u.asked("Name 2")
	u.click(dialogBox + " .primary")
	u.asked("Name 3")
	u.types("Zoë")
	u.press("Enter")
	u.asked("Name 4")
	u.press("Escape")
	h.await("window.got", "x,x,Zoë,null")
	u.reads("#mode", "You are in control")
	u.await("document.activeElement.className", "keys")

	s.step("an alert has its lines and its whole text")
	s.button(`alert('one\n' + 'two'.repeat(100) + '.')`)
	u.asked("one")
	u.await(find(dialogBox+" p")+".innerText", "one\n"+strings.Repeat("two", 100)+".")

	s.step("the box keeps its text while a dialog is open, and a click elsewhere returns the focus to the dialog")
	u.click("#typing textarea")
	u.types("kept")
	u.press("Enter")
	u.reads("#toast", "answer that first")
	rig.Equal(t, "the box", u.eval(find("#typing textarea")+".value"), "kept")
	u.click("#mode")
	u.asked("one")
	u.press("Enter")
	u.lacks(dialogBox)

	s.step("a tab opens a popup and then alerts")
	s.button(`window.popup = window.open(''); popup.document.title = 'popup'; setTimeout(() => window.got = confirm('Behind'), 1000)`)
	u.asked("Behind")
	u.press("Enter")
	h.await("window.got", "true")
	u.hasTabs("[first] popup")
	h.eval("popup.close()")

	s.step("a popup asks as it opens, and closes itself")
	s.button(`const popup = window.open(''); window.got = popup.prompt('At once', 'yes'); popup.close()`)
	u.asked("At once")
	u.press("Enter")
	h.await("window.got", "yes")
	u.hasTabs("[first]")

	s.step("a confirm is still there after a visit to another tab, which takes input meanwhile")
	other := h.openTab(`<title>other</title><button` + centred + `onclick="document.title = 'clicked'"></button>` + filled(orange))
	u.hasTabs("first [other]")
	u.click(".tabs [title=first]")
	s.button(`window.got = confirm('Still here?')`)
	u.asked("Still here?")
	u.click(".tabs [title=other]")
	u.lacks(dialogBox)
	u.sees("#stage canvas", orange)
	u.click("#stage canvas")
	u.hasTabs("first [clicked]")
	u.click(".tabs .waiting")
	u.asked("Still here?")
	u.click(dialogBox + " [type=button]")
	h.await("window.got", "false")
	h.closeTab(other)

	s.step("a frame from another site asks")
	s.loadFrame(`<button` + centred + `onclick="tell(confirm('From a frame'))"></button>`)
	u.click("#stage canvas")
	u.asked("From a frame", "http://localhost")
	u.press("Enter")
	h.await("window.got", "true")

	s.step("a page asks before it is left")
	s.button(`onbeforeunload = (event) => event.preventDefault()`)
	h.await("Boolean(onbeforeunload)", "true")
	u.goTo(s.pageOf("<title>next</title>"))
	u.asked("Leave this page?")
	u.press("Escape")
	u.lacks(dialogBox)
	h.await("document.title", "first")
	u.goTo(s.pageOf("<title>next</title>"))
	u.asked("Leave this page?")
	u.press("Enter")
	h.await("document.title", "next")

	s.step("the holder answers")
	h.call("Page.enable", nil)
	s.button(`window.got = confirm('Either of you')`)
	u.asked("Either of you")
	h.call("Page.handleJavaScriptDialog", devtools.Params{"accept": true})
	u.lacks(dialogBox)

	s.step("a dialog is older than the viewer")
	u.click("#leave")
	opened := h.conn.Collect(func(e devtools.Event) bool { return e.Method == "Page.javascriptDialogOpening" })
	h.start(`window.got = alert("Too early")`)
	rig.Await(t, "the dialog to open", func() bool { return len(opened.Take()) > 0 })
	u.watch(card(h.Lease))
	u.reads("#remark", "a dialog that opened before you came")
	u.takeOver()
	u.click(".reload")
	h.await(`"got" in window`, "false")
	u.lacks("#remark")
}

// guarded is a site that wants the name "ada" and the password "pä ss", by the scheme that its path begins with. As a
// proxy it wants them too, and then answers every request itself.
func guarded(w http.ResponseWriter, r *http.Request) {
	digest := func(parts ...string) string { return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(parts, ":")))) }
	given := map[string]string{}
	for _, field := range regexp.MustCompile(`(\w+)="([^"]*)"`).FindAllStringSubmatch(r.Header.Get("Authorization"), -1) {
		given[field[1]] = field[2]
	}
	header, challenge, status := "WWW-Authenticate", fmt.Sprintf("Basic realm=%q", r.URL.Path), http.StatusUnauthorized
	if r.URL.IsAbs() {
		header, challenge, status = "Proxy-Authenticate", `Basic realm="gate"`, http.StatusProxyAuthRequired
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
	}
	name, password, _ := r.BasicAuth()
	admitted := name == "ada" && password == "pä ss"
	if strings.HasPrefix(r.URL.Path, "/digest") {
		challenge = `Digest realm="vault", nonce="n"`
		admitted = given["response"] == digest(digest("ada", "vault", "pä ss"), "n", digest(r.Method, r.URL.Path))
	}
	w.Header().Set("Content-Type", "text/html")
	switch {
	case admitted:
		fmt.Fprint(w, `<title>welcome</title><button`+centred+`onclick="document.title = 'clicked'"></button>`)
	case r.URL.Path == "/open" || r.URL.Path == "/favicon.ico":
		fmt.Fprint(w, "<title>open</title>")
	default:
		w.Header().Set(header, challenge)
		w.WriteHeader(status)
	}
}

func guardedSite(t *testing.T) string {
	site := httptest.NewServer(http.HandlerFunc(guarded))
	t.Cleanup(site.Close)
	return site.URL
}

func (u user) signIn(password string, texts ...string) {
	u.t.Helper()
	u.asked(texts...)
	u.types("ada")
	u.press("Tab")
	u.types(password)
	u.press("Enter")
}

func TestHTTPSignInIsAskedFor(t *testing.T) {
	proxy := guardedSite(t)
	s := newSession(t, protocol.BrowserRequest{Headless: true, Proxy: proxy})
	h, u := s.h, s.u

	s.step("Basic, cancelled, then with a wrong password, then with the right one")
	site := guardedSite(t)
	u.goTo(site + "/basic/")
	u.asked("Sign in to "+site, "/basic/")
	u.press("Escape")
	u.reads("#remark", "needs a name and password")
	u.click(".reload")
	u.signIn("wrong", "Sign in to "+site)
	u.signIn("pä ss", "were not accepted")
	h.await("document.title", "welcome")
	u.lacks(dialogBox)

	s.step("Digest")
	u.goTo(guardedSite(t) + "/digest")
	u.signIn("pä ss", "vault")
	u.hasTabs("[welcome]")

	s.step("a proxy")
	u.goTo("http://site.invalid/page")
	u.signIn("pä ss", "Sign in to the proxy "+proxy)
	h.await("location.host + document.title", "site.invalidwelcome")

	s.step("the holder goes elsewhere meanwhile")
	u.goTo(guardedSite(t) + "/abandoned")
	u.asked("/abandoned")
	s.load("elsewhere")
	u.lacks(dialogBox)

	s.step("a popup's first request")
	s.button(fmt.Sprintf(`window.popup = window.open('%s/popup')`, guardedSite(t)))
	u.signIn("pä ss", "/popup")
	u.hasTabs("first [welcome]")
	h.eval("popup.close()")
	u.hasTabs("[first]")

	s.step("handing back ends the sign-in, and taking over asks again")
	site = guardedSite(t)
	u.goTo(site + "/again")
	u.asked("/again")
	u.press("F8")
	u.reads("#remark", "Take over to sign in")
	u.takeOver()
	u.signIn("pä ss", "/again")
	h.await("document.title", "welcome")

	s.step("the holder was refused before the person took over")
	u.press("F8")
	site = guardedSite(t)
	h.start(fmt.Sprintf("location = %q", site+"/earlier"))
	u.isAt(site + "/earlier")
	u.reads("#remark", "Take over to sign in")
	u.takeOver()
	u.signIn("pä ss", "/earlier")
	h.await("document.title + document.readyState", "welcomecomplete")
	h.drawn()
	u.click("#stage canvas")
	h.await("document.title", "clicked")

	s.step("two requests of a script share a dialog")
	u.goTo(guardedSite(t) + "/open")
	h.await("document.title", "open")
	h.start(`Promise.all([fetch("/data?1"), fetch("/data?2")]).then((all) => window.got = all.map((r) => r.status).join())`)
	u.signIn("pä ss", "/data")
	h.await("window.got", "200,200")
}

func TestTwoViewersShareABrowser(t *testing.T) {
	s := newSession(t, protocol.BrowserRequest{Headless: true})
	h, first, second := s.h, s.u, s.signedIn()
	second.watch(card(h.Lease))
	second.sees("#stage canvas", teal)

	s.step("the one who watches sees a dialog come and go")
	s.button(`window.got = prompt('Who?'); document.body.style.background = '` + orange.String() + `'`)
	second.reads(dialogBox, "Who?", "Take over to answer")
	first.asked("Who?")
	first.types("first")
	first.press("Enter")
	second.lacks(dialogBox)
	second.sees("#stage canvas", orange)
	h.await("window.got", "first")

	s.step("either can answer once both are in control")
	first.click("#stage canvas")
	second.reads(dialogBox, "Who?")
	second.takeOver()
	second.asked("Who?")
	second.types("second")
	second.press("Enter")
	first.lacks(dialogBox)
	h.await("window.got", "second")

	s.step("one leaves, and the other keeps its control")
	first.click("#leave")
	s.u = second
	s.load(`<input type=file` + centred + `>`)
	second.click("#stage canvas")
	second.asked("Choose a file")

	s.step("both are cut off")
	first.watch(card(h.Lease))
	h.release()
	for _, u := range []user{first, second} {
		u.reads("#stage", "has ended")
		u.lacks(dialogBox)
	}
}

func TestAViewerLeavesTheHoldersToolsAlone(t *testing.T) {
	s := newSession(t, protocol.BrowserRequest{Headless: true})
	s.u.press("F8")
	s.u.reads("#mode", "Watching")
	script := filepath.Join(rig.Root(), "e2e/watching/testdata/holder.mjs")
	got := s.Must(rig.Need(t, "node"), script, s.h.Browser.CDPURL, guardedSite(t), guardedSite(t))
	rig.Equal(t, "what the tools saw", got, "playwright: mine holder.mjs welcome\npuppeteer: mine holder.mjs welcome")

	s.step("Chromium still dismisses the dialog of a background tab to which the holder is not attached")
	s.load(`<title>first</title><script>const line = new BroadcastChannel("line"); line.onmessage = ({ data }) => window.got = data</script>`)
	_, err := s.h.conn.OpenTab(s.Context(), devtools.Params{"background": true, "url": s.pageOf(`<script>
		const line = new BroadcastChannel("line"); line.onmessage = () => line.postMessage(confirm("Unseen"))</script><title>ready</title>`)})
	rig.Check(t, err)
	s.u.reads(".tabs [title=ready]", "ready")
	s.u.click(".tabs [title=first]")
	s.u.hasTabs("[first] ready")
	s.h.eval(`line.postMessage("ask")`)
	s.h.await("window.got", "false")
}
