package web

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

// The limits of one choice of files, which the broker holds in memory until it is complete.
const (
	maxUpload = 50 << 20
	maxFiles  = 1000
)

// uploadPatience is how long the person's next click, which may submit the form, waits for the files to arrive.
const uploadPatience = 30 * time.Second

// chooser is a file input that waits for files from the person's machine. They are rebuilt inside the tab from their
// contents, so the browser may be anywhere, nothing is written to the broker's disk, and no path is ever named.
type chooser struct {
	dialog  *dialog
	tab     string
	element *devtools.Element // nil if the tab asked in a way that cannot be answered

	parts       []filePart
	size, files int
}

// filePart is a piece of a file. The first piece of each file describes it, and may have no data.
type filePart struct {
	ID   int `json:"id"` // the dialog's
	File *struct {
		Name         string `json:"name"`
		Type         string `json:"type"`
		LastModified int64  `json:"lastModified"`
	} `json:"file"`
	Data []byte `json:"data"`
}

// These run on the file input. Their state is in the isolated world's wrapper of it, which the page cannot see.
const (
	describeInput = `function () {
		this.received = [];
		return { accept: this.accept, multiple: this.multiple };
	}`
	addPart = `function ({ file, data }) {
		if (file) this.received.push({ ...file, parts: [] });
		const text = atob(data ?? ""), bytes = new Uint8Array(text.length);
		for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
		this.received.at(-1).parts.push(new Blob([bytes]));
	}`
	setFiles = `function () {
		const transfer = new DataTransfer();
		for (const { parts, name, ...options } of this.received.splice(0)) transfer.items.add(new File(parts, name, options));
		if (transfer.files.length === 0) return void this.dispatchEvent(new Event("cancel", { bubbles: true }));
		this.files = transfer.files;
		this.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
		this.dispatchEvent(new Event("change", { bubbles: true }));
	}`
)

func (m *mirror) openChooser(ctx context.Context, tab string, e devtools.Event) {
	var p struct {
		FrameID       string
		BackendNodeID int
	}
	if json.Unmarshal(e.Params, &p) != nil {
		return
	}
	c := m.control
	if p.BackendNodeID == 0 {
		c.chooser = &chooser{tab: tab, dialog: m.newDialog(dialog{Type: "file", Problem: "This page asks for direct access to a disk, which cannot be given from here."})}
		return
	}
	m.background(ctx, func() func() {
		field := map[string]any{"maxBytes": maxUpload, "maxFiles": maxFiles}
		element, err := c.conn.ElementOf(ctx, e.Session, p.FrameID, p.BackendNodeID)
		if err != nil || element.Call(ctx, describeInput, &field) != nil {
			return func() {} // the input has gone
		}
		return func() {
			c.chooser = &chooser{tab: tab, element: element, dialog: m.newDialog(dialog{Type: "file", Field: field})}
		}
	})
}

// receive keeps a part until the answer that completes the choice. Past a limit, it keeps nothing.
func (c *control) receive(part filePart) {
	f := c.chooser
	if f == nil || f.dialog.ID != part.ID || part.File == nil && (f.files == 0 || len(part.Data) == 0) {
		return
	}
	if f.size += len(part.Data); part.File != nil {
		f.files++
		part.File.Name, part.File.Type = fmt.Sprintf("%.1024s", part.File.Name), fmt.Sprintf("%.1024s", part.File.Type)
	}
	last := len(f.parts) - 1
	switch {
	case f.tooMuch():
		f.parts = nil
	case part.File == nil && len(f.parts[last].Data) < maxMessage: // joined, so that tiny parts cannot outgrow the limit
		f.parts[last].Data = append(f.parts[last].Data, part.Data...)
	default:
		f.parts = append(f.parts, part)
	}
}

func (f *chooser) tooMuch() bool { return f.size > maxUpload || f.files > maxFiles }

func (m *mirror) answerChooser(ctx context.Context, a answer) {
	c := m.control
	f := c.chooser
	if f == nil || f.dialog.ID != a.ID {
		return
	}
	if a.Accept && f.tooMuch() {
		again := *f.dialog
		again.Problem = fmt.Sprintf("Choose at most %d files, with at most %d MB in all.", maxFiles, maxUpload>>20)
		c.chooser = &chooser{tab: f.tab, element: f.element, dialog: m.newDialog(again)}
		return
	}
	if c.chooser = nil; f.element == nil {
		return
	}
	if !a.Accept {
		f.parts = nil
	}
	m.deliver(ctx, uploadPatience, func() error { return a.ifAccepted(f.deliver(ctx)) })
}

func (f *chooser) deliver(ctx context.Context) error {
	defer f.element.Release(ctx)
	for _, part := range f.parts {
		if err := f.element.Call(ctx, addPart, nil, part); err != nil {
			return err
		}
	}
	return f.element.Call(ctx, setFiles, nil)
}
