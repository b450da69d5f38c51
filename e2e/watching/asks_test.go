//go:build linux

package watching

import (
	"fmt"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// awaitAsk waits for the nth request for help, and returns the selector of its row.
func (w *world) awaitAsk(n int) string {
	w.t.Helper()
	asks := w.AwaitStatus(fmt.Sprint(n, " requests for help"), func(s protocol.Status) bool { return len(s.Asks) == n }).Asks
	return fmt.Sprint("#ask-", asks[n-1].ID)
}

func TestAPersonTakesOverAndAnswers(t *testing.T) {
	w := newWorld(t)
	w.Write("shop/.git/HEAD", "ref: refs/heads/fix-cart\n")
	headless := protocol.BrowserRequest{Headless: true, OnDemand: true}
	other, _ := w.Lease(protocol.LeaseRequest{Tag: "agent", Browser: &headless})
	grant, _ := w.Lease(protocol.LeaseRequest{Tag: "agent", Name: "checkout", Folder: w.Dir + "/shop", Browser: &headless})
	agent := w.tabAt(grant.Browser.CDPURL)
	agent.show(filled(teal) + loginForm)
	u := w.signedIn()
	u.reads(card(grant.Lease), "checkout", "agent", "/shop", "fix-cart")

	// The older request is about the same lease, and must not get the answer.
	older := w.Start("offstage", "ask", "--lease", "checkout", "Is this the right shop?")
	olderRow := w.awaitAsk(1)
	c := w.Dial()
	c.Sendf(`{"op": "ask", "leases": [%d, %d], "message": %q}`, other.Lease, grant.Lease, "Log in\n"+markup)
	row := w.awaitAsk(2)
	u.reads(row, "Log in\n"+markup, fmt.Sprint("Lease ", other.Lease), "checkout", "fix-cart")
	u.reads(card(grant.Lease), "Needs help")
	u.await("document.title", "(2) Help needed: Is this the right shop? · offstage")
	u.click(olderRow + " input")
	u.types("No, it is")

	u.click(row + " li:nth-child(2) button")
	u.reads("#mode", "You are in control")
	u.reads("#help", markup)
	u.sees("#stage canvas", teal)
	u.click("#stage canvas")
	u.types("ada")
	agent.await("user.value", "ada")

	agent.eval(`localStorage.user = "ada"`)
	for _, exists := range []bool{false, true} {
		u.click("#keep")
		u.types("shop")
		if u.press("Enter"); exists {
			u.reads("#question", "Replace the profile “shop”?")
			u.click("#yes")
		}
		u.lacks("#naming")
		u.reads("#toast", "Saved as the profile “shop”")
	}

	u.click("#help input")
	u.types("It is ada")
	u.press("Enter")
	answer := rig.Decode[protocol.Answer](t, c.Receive())
	rig.Equal(t, "the answer", fmt.Sprint(answer.Declined, " ", answer.Reply), "false It is ada")
	u.lacks("#viewer")
	u.lacks(row)
	u.reads("#profiles", "shop")
	rig.Equal(t, "the page names a private profile", u.eval(`document.body.textContent.includes("\ufffd")`), "false")

	u.click(olderRow + " input")
	u.types(" not")
	u.click(olderRow + " .decline")
	rig.Equal(t, "the reply that was typed in two parts", older.Exits(1).Stdout, "No, it is not\n")
	u.lacks("#asks")
	u.await("document.title", "offstage")
	rig.Equal(t, "the saved login", w.browser("later", protocol.BrowserRequest{Profile: "shop", Headless: true}, "<p>").eval("localStorage.user"), "ada")
}

// noteNotifications records what the page does with the browser's real notifications.
const noteNotifications = `
	window.notes = [];
	window.Notification = class extends Notification {
		constructor(title, options) { super(title, options); notes.push(options.body) }
		close() { super.close(); notes.push("closed") }
		static requestPermission() { notes.push("asked"); return super.requestPermission() }
	}`

func TestAHiddenPageStillCallsForHelp(t *testing.T) {
	w := newWorld(t)
	u := w.signedIn()
	u.eval(noteNotifications)
	u.click("aside .allow")
	u.await("notes.join()", "asked")
	rig.Check(t, u.conn.Call(w.Context(), "Browser.grantPermissions", devtools.Params{"permissions": []string{"notifications"}}, nil))
	_, err := u.conn.NewTab(w.Context())
	rig.Check(t, err)
	u.await("document.hidden", "true")

	withdrawn := w.Start("offstage", "ask", "Never mind")
	u.await("notes.join()", "asked,Never mind")
	withdrawn.Kill()
	u.await("notes.join()", "asked,Never mind,closed")
	ask := w.Start("offstage", "ask", "Which plan?")
	u.await("document.title", "(1) Help needed: Which plan? · offstage")

	// A request that names no lease is answered with the keyboard alone.
	u.call("Page.bringToFront", nil)
	row := w.awaitAsk(1)
	u.reads(row, "Which plan?")
	u.lacks(".allow")
	u.eval(find(row+" .message") + ".focus()")
	u.press("Tab")
	u.types("The small one")
	u.press("Enter")
	rig.Equal(t, "the reply", ask.Exits(0).Stdout, "The small one\n")
	u.await("notes.join()", "asked,Never mind,closed,Which plan?,closed")
}
