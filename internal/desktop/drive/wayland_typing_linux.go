package drive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/desktop/seat"
	"github.com/offstage-dev/offstage/internal/desktop/swayipc"
	"github.com/offstage-dev/offstage/internal/desktop/wayland"
	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

// typist types one text.
//
// Chromium on Wayland keeps only the low 16 bits of a key's character. It therefore gets the characters beyond
// those through an input method. Other programs do not, because some drop such text while they are redrawing.
type typist struct {
	*hands
	method *wayland.InputMethod // nil until it is needed
}

// typeKeys types in batches, and does not wait for the last one to be read.
func (h *hands) typeKeys(ctx context.Context, keys []keysym.Sym) error {
	t := &typist{hands: h}
	defer func() {
		if t.method != nil {
			t.method.Close()
		}
	}()
	for sent := 0; sent < len(keys); {
		batch := nextBatch(keys[sent:])
		err := t.send(ctx, batch)
		if sent += len(batch); err == nil && sent < len(keys) {
			err = h.catchUp(ctx, swayipc.Layout.Focused)
		}
		if errors.Is(err, xclient.ErrTimeout) {
			return fmt.Errorf("the program that has the focus read no keys for %s, so only %d of %d were sent; "+
				"check that it is not frozen", readPatience, sent, len(keys))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// isChromium reports whether a Wayland window belongs to Chromium or a program that is built on it, as Electron's are.
func isChromium(w swayipc.Window) bool {
	mapped, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", w.PID))
	return w.X == 0 && bytes.Contains(mapped, []byte("/resources.pak"))
}

func isAstral(key keysym.Sym) bool {
	_, astral := key.Astral()
	return astral
}

// nextBatch returns the first keys, which are all beyond U+FFFF or all not.
func nextBatch(keys []keysym.Sym) []keysym.Sym {
	keys = keys[:min(len(keys), seat.MaxChords)]
	if i := slices.IndexFunc(keys, func(key keysym.Sym) bool { return isAstral(key) != isAstral(keys[0]) }); i >= 0 {
		return keys[:i]
	}
	return keys
}

func (t *typist) send(ctx context.Context, batch []keysym.Sym) error {
	if isAstral(batch[0]) && isChromium(t.layout.Focused()) {
		return t.insert(ctx, batch)
	}
	chords := make([]keysym.Chord, len(batch))
	for i := range batch {
		chords[i] = batch[i : i+1]
	}
	return t.seat.Press(chords, false)
}

// insert sends characters through the input method.
func (t *typist) insert(ctx context.Context, batch []keysym.Sym) (err error) {
	if t.method == nil {
		if t.method, err = wayland.OpenInputMethod(ctx, t.env["WAYLAND_DISPLAY"]); err != nil {
			return err
		}
	}
	text := make([]rune, len(batch))
	for i, key := range batch {
		text[i], _ = key.Astral()
	}
	for began := time.Now(); time.Since(began) < methodPatience; {
		// The program has to notice the input method, and the text must not overtake keys that it has queued.
		if err := t.settleOn(ctx, swayipc.Layout.Focused); err != nil {
			return err
		}
		if inserted, err := t.method.Insert(string(text)); err != nil {
			return err
		} else if inserted {
			return t.settleOn(ctx, swayipc.Layout.Focused)
		}
	}
	return fmt.Errorf("typing stopped at %U, which Chromium takes only through an input method, and nothing that has "+
		"the focus takes one; click a text field first, or put the text on the clipboard and paste it", text[0])
}
