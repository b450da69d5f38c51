package web

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

// pickerDelay gives a click or key the time to open a picker. The next poll finds one that takes longer.
const pickerDelay = 50 * time.Millisecond

var errPickerChanged = errors.New("the page changed meanwhile; choose again")

// picker is the list of a <select>, the calendar or palette of an <input>, or its suggestions. Chromium opens the real
// one, out of sight, and sends no event. So the mirror asks the tab, and leaves nothing in the page.
type picker struct {
	dialog      *dialog
	tab         string
	node        int
	description string
}

type pickerState struct {
	open *picker
	// dismissed is the last picker that was answered. Suggestions do not close, so they are hidden until they change.
	dismissed *picker
	busy      bool // a search or an answer is in flight
	again     bool // search once more when that is over
	answers   int  // a search that began before an answer is out of date
}

// These run on the element that has the focus.
const (
	describePicker = `function () {
		const most = 10000, clip = (text) => text.slice(0, 200);
		const open = CSS.supports("selector(:open)") && this.matches?.(":open");
		const message = clip(this.ariaLabel || this.labels?.[0]?.firstChild?.textContent.trim() || "");
		if (this instanceof HTMLSelectElement && open && getComputedStyle(this, "::picker(select)").appearance !== "base-select") {
			const options = [...this.options].filter((o) => !o.hidden && getComputedStyle(o).display !== "none").slice(0, most).map((o) => ({
				value: String(o.index), label: clip(o.label), group: clip(o.closest("optgroup")?.label ?? ""), disabled: o.matches(":disabled"),
			}));
			if (!this.multiple) return { type: "select", message, field: { value: String(this.selectedIndex), options } };
		} else if (this instanceof HTMLInputElement && open && ["color", "date", "datetime-local", "month", "time", "week"].includes(this.type)) {
			const { type, value, min, max, step } = this;
			return { type: "input", message, field: { type, value, min, max, step } };
		} else if (this instanceof HTMLInputElement && this.list && !this.readOnly && ["text", "search", "url", "tel", "email", "number"].includes(this.type)) {
			const typed = this.value.toLowerCase();
			const options = [...this.list.options].filter((o) => !o.disabled && o.value && o.value !== this.value && (o.value + " " + o.label).toLowerCase().includes(typed))
				.slice(0, 50).map((o) => ({ value: o.value, label: clip(o.label || o.value) }));
			if (options.length > 0) return { type: "suggest", message, field: { options } };
		}
	}`
	setPicked = `function (value) {
		const property = this instanceof HTMLSelectElement ? "selectedIndex" : "value", before = this[property];
		if (this.options?.[value]?.matches(":disabled")) return;
		this[property] = value;
		if (this[property] === before) return;
		this.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
		this.dispatchEvent(new Event("change", { bubbles: true }));
	}`
)

// pickerIn returns the picker that is open in a tab, or nil, and the element that has the focus.
func pickerIn(ctx context.Context, conn *devtools.Conn, sessions map[string]string, tab string) (*picker, *devtools.Element, error) {
	element, err := conn.Focused(ctx, tab, sessions)
	if err != nil {
		return nil, nil, err
	}
	var description json.RawMessage
	var d dialog
	if err = element.Call(ctx, describePicker, &description); err != nil || description == nil || json.Unmarshal(description, &d) != nil {
		return nil, element, err
	}
	return &picker{dialog: &d, tab: tab, node: element.Node, description: string(description)}, element, nil
}

func (p *picker) same(other *picker) bool {
	return p != nil && other != nil && p.tab == other.tab && p.node == other.node && p.description == other.description
}

func (m *mirror) findPickerSoon(ctx context.Context) {
	m.background(ctx, func() func() {
		time.Sleep(pickerDelay)
		return func() { m.findPicker(ctx) }
	})
}

// findPicker looks for a picker in the tab that is shown.
func (m *mirror) findPicker(ctx context.Context) {
	c, t := m.control, m.shown
	if c == nil || t == nil || t.crashed || m.waitsOn(t) != nil {
		return
	}
	state, sessions := &c.picker, c.sessions()
	if state.again = state.busy; state.busy || sessions[t.ID] == "" {
		return
	}
	answers := state.answers
	state.busy = true
	m.background(ctx, func() func() {
		callCtx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		found, element, _ := pickerIn(callCtx, c.conn, sessions, t.ID)
		if element != nil {
			element.Release(ctx)
		}
		late := callCtx.Err() != nil
		return func() {
			if state.answers != answers {
				return
			}
			if !late && !found.same(state.open) && !found.same(state.dismissed) {
				if state.open, state.dismissed = found, nil; found != nil {
					found.dialog = m.newDialog(*found.dialog)
				}
			}
			if state.busy = false; state.again {
				m.findPicker(ctx)
			}
		}
	})
}

func (m *mirror) answerPicker(ctx context.Context, a answer) {
	c := m.control
	state, p, sessions := &c.picker, c.picker.open, c.sessions()
	if p == nil || p.dialog.ID != a.ID {
		return
	}
	if state.open, state.busy, state.answers = nil, true, state.answers+1; p.dialog.Type == "suggest" && !a.Accept {
		state.dismissed = p
	}
	delivered := m.deliver(ctx, callTimeout, func() error { return a.ifAccepted(p.settle(ctx, c.conn, sessions, a)) })
	m.background(ctx, func() func() {
		<-delivered
		return func() { state.busy = false }
	})
}

// settle closes the real picker and, if the person accepted, sets the element's value.
func (p *picker) settle(ctx context.Context, conn *devtools.Conn, sessions map[string]string, a answer) error {
	now, element, err := pickerIn(ctx, conn, sessions, p.tab)
	if element != nil {
		defer element.Release(ctx)
	}
	if err != nil {
		return err
	} else if !p.same(now) {
		return errPickerChanged
	}
	if p.dialog.Type != "suggest" { // the open picker takes this key, so the page does not see it
		escape := devtools.Params{"type": "rawKeyDown", "key": "Escape", "code": "Escape", "windowsVirtualKeyCode": 27}
		err = conn.CallIn(ctx, sessions[p.tab], "Input.dispatchKeyEvent", escape, nil)
	}
	if err != nil || !a.Accept {
		return err
	}
	return element.Call(ctx, setPicked, nil, a.Value)
}
