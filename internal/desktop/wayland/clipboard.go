//go:build linux

package wayland

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/clipboard"
)

// The requests and events of wlr-data-control-unstable-v1, which reaches the clipboard without a window.
const (
	dataCreateSource, dataGetDevice  = 0, 1
	deviceSetSelection               = 0
	deviceDataOffer, deviceSelection = 0, 1
	sourceOffer                      = 0
	sourceSend, sourceCancelled      = 0, 1
	offerReceive                     = 0
)

// textFormats are the names under which programs exchange text, the best first.
var textFormats = []string{"text/plain;charset=utf-8", "UTF8_STRING", "text/plain", "STRING", "TEXT"}

func (c *Conn) dataDevice(handler func(*Event)) (manager, device Object) {
	manager, seat := c.Bind("zwlr_data_control_manager_v1", 1), c.Bind("wl_seat", 1)
	device = c.New(handler)
	c.Send(manager, dataGetDevice, device, seat)
	return manager, device
}

// Clipboard returns the clipboard's bytes, which are none if it is empty. An old X program may give Latin-1.
func (c *Conn) Clipboard() ([]byte, error) {
	var selection Object
	formats := map[Object][]string{}
	c.dataDevice(func(e *Event) {
		switch offer := Object(e.Uint()); e.Opcode {
		case deviceDataOffer:
			c.handlers[offer] = func(e *Event) { formats[offer] = append(formats[offer], e.Text()) }
		case deviceSelection:
			selection = offer
		}
	})
	if err := c.Sync(); err != nil || selection == 0 {
		return nil, err
	}
	best := slices.IndexFunc(textFormats, func(format string) bool { return slices.Contains(formats[selection], format) })
	if best < 0 {
		return nil, clipboard.ErrNotText
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	c.Send(selection, offerReceive, textFormats[best], writer)
	err = c.Sync()
	if _ = writer.Close(); err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(patient{reader}, clipboard.MaxBytes+1))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fmt.Errorf("the program that holds the clipboard did not answer for %s; check that it is not frozen", clipboard.Patience)
	} else if len(text) > clipboard.MaxBytes {
		return nil, clipboard.ErrTooLong
	}
	return text, err
}

// patient gives the other program a fixed time for each read.
type patient struct{ file *os.File }

func (p patient) Read(to []byte) (int, error) {
	_ = p.file.SetReadDeadline(time.Now().Add(clipboard.Patience))
	return p.file.Read(to)
}

// SetClipboard puts text on the clipboard, or empties it if text is "". Call serve next, which hands the text to the
// programs that paste, and returns once something else has been copied or the connection has ended.
func (c *Conn) SetClipboard(text string) (serve func(), err error) {
	manager, device := c.dataDevice(nil)
	var source Object
	replaced := text == ""
	if !replaced {
		source = c.New(func(e *Event) {
			if replaced = e.Opcode == sourceCancelled; e.Opcode != sourceSend {
				return
			}
			if to := e.File(); to != nil {
				go func() { // a program that does not read must not hold up the others
					defer to.Close()
					_, _ = to.WriteString(text)
				}()
			}
		})
		c.Send(manager, dataCreateSource, source)
		for _, format := range textFormats {
			c.Send(source, sourceOffer, format)
		}
	}
	c.Send(device, deviceSetSelection, source)
	return func() { _ = c.Await(func() bool { return replaced }) }, c.Sync()
}
