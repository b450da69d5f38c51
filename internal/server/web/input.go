package web

import (
	"context"
	"fmt"
	"sync"
	"unicode/utf8"
)

const (
	// maxText is the most characters that can be typed or pasted at once. The page has the same limit.
	maxText = 100_000
	// maxBacklog limits the bytes of input that wait for a slow screen. An event counts as its strings and eventBytes.
	maxBacklog, eventBytes = 2 << 20, 200
)

// The types of an inputEvent.
const (
	keyDown       = "keyDown"
	keyUp         = "keyUp"
	typedText     = "text"
	pastedText    = "paste"
	mouseMoved    = "mouseMoved"
	mousePressed  = "mousePressed"
	mouseReleased = "mouseReleased"
	mouseWheel    = "mouseWheel"
	// releaseAll releases every key and button that the person holds.
	releaseAll = "release"
)

// The bits of inputEvent.Modifiers, which are the same as CDP's.
const (
	altKey = 1 << iota
	ctrlKey
	metaKey
	shiftKey
)

// inputEvent is one action of the person in control. It may be part of a password, so it must never be logged. Most
// fields mean what they do in a DOM event.
type inputEvent struct {
	Type      string
	Modifiers int
	// Text is what was typed or pasted. For a key, it is what the key produced on the person's own machine, after
	// the layout, Caps Lock and any dead key, and is empty if the key is a shortcut or has no character.
	Text string

	Key, Code         string
	KeyCode, Location int
	Repeat            bool

	X, Y, DeltaX, DeltaY float64
	Button               string
	Buttons, ClickCount  int

	// tab is the browser's tab that the person was looking at, and left is closed once there is input for another.
	tab  string
	left <-chan struct{}
	// pause, if it is set, is called in place of delivering the event.
	pause func()
}

func (e inputEvent) size() int {
	return eventBytes + len(e.Type) + len(e.Text) + len(e.Key) + len(e.Code) + len(e.Button)
}

// inputTarget is a screen that takes input.
type inputTarget interface {
	// deliver returns once a later event can no longer overtake e.
	deliver(ctx context.Context, e inputEvent) error
	// release lets go of every key and button that deliver has left pressed. It must work after ctx has ended.
	release(ctx context.Context)
}

// updater is the part of a socket that sends JSON to the page.
type updater interface{ sendUpdate(value any) error }

// inputQueue delivers the keys, text and clicks of one viewer in order, without holding up its picture.
type inputQueue struct {
	page updater
	done chan struct{}

	mu      sync.Mutex
	changed *sync.Cond
	events  []inputEvent
	size    int
	closed  bool
	// tab and left are those of the latest event.
	tab  string
	left chan struct{}
}

// startInput starts a queue. It delivers nothing once ctx has ended, because the screen may then have a new holder.
func startInput(ctx context.Context, page updater, target inputTarget) *inputQueue {
	q := &inputQueue{page: page, done: make(chan struct{}), left: make(chan struct{})}
	q.changed = sync.NewCond(&q.mu)
	go func() {
		defer close(q.done)
		defer target.release(ctx)
		for e, ok := q.next(); ok && ctx.Err() == nil; e, ok = q.next() {
			if e.pause != nil {
				e.pause()
			} else if e.Type == releaseAll {
				target.release(ctx)
			} else if err := target.deliver(ctx, e); err != nil && ctx.Err() == nil {
				q.report(err)
			}
		}
	}()
	return q
}

// add queues an event for a tab, which is "" on a desktop.
func (q *inputQueue) add(tab string, e inputEvent) {
	q.mu.Lock()
	if tab != q.tab {
		close(q.left)
		q.tab, q.left = tab, make(chan struct{})
	}
	e.tab, e.left = tab, q.left
	q.mu.Unlock()
	if n := utf8.RuneCountInString(e.Text); n > maxText {
		q.report(fmt.Errorf("the text has %d characters, and the limit is %d; send it in parts", n, maxText))
	} else if !q.push(e) {
		q.report(fmt.Errorf("more than %d MB of it is waiting for the screen; wait for the screen to catch up", maxBacklog>>20))
	}
}

// release queues the release of whatever is pressed, as when the person hands back.
func (q *inputQueue) release() { q.push(inputEvent{Type: releaseAll}) }

// pause holds back later events until wait returns.
func (q *inputQueue) pause(wait func()) { q.push(inputEvent{pause: wait}) }

func (q *inputQueue) push(e inputEvent) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if last := len(q.events) - 1; last >= 0 && q.events[last].Type == e.Type && (e.Type == mouseMoved || e.Type == releaseAll) {
		q.size -= q.events[last].size()
		q.events = q.events[:last]
	}
	if q.size+e.size() > maxBacklog && e.Type != releaseAll {
		return false
	}
	q.events, q.size = append(q.events, e), q.size+e.size()
	q.changed.Signal()
	return true
}

func (q *inputQueue) next() (e inputEvent, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.events) == 0 {
		if q.closed {
			return e, false
		}
		q.changed.Wait()
	}
	e, q.events[0] = q.events[0], inputEvent{}
	q.events, q.size = q.events[1:], q.size-e.size()
	return e, true
}

// close delivers the events that are waiting, so that a person may leave right after pressing Enter, and then
// releases whatever is pressed.
func (q *inputQueue) close() {
	q.mu.Lock()
	q.closed = true
	q.changed.Signal()
	q.mu.Unlock()
	<-q.done
}

// report tells the person that some input did not arrive.
func (q *inputQueue) report(err error) {
	_ = q.page.sendUpdate(map[string]string{"inputError": err.Error()})
}
