package web

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// slowScreen records its input, and takes none until it is resumed.
type slowScreen struct {
	entered, resumed chan struct{}
	got, errors      []string
}

func (s *slowScreen) deliver(_ context.Context, e inputEvent) error {
	if len(s.got) == 0 {
		close(s.entered)
		<-s.resumed
	}
	if s.got = append(s.got, fmt.Sprintf("%s %.5s", e.Type, e.Text)); e.Text == "bad" {
		return errors.New("refused")
	}
	return nil
}

func (s *slowScreen) release(context.Context) { s.got = append(s.got, "released") }

func (s *slowScreen) sendUpdate(value any) error {
	s.errors = append(s.errors, fmt.Sprint(value))
	return nil
}

// backlog returns a queue whose screen is busy with a first event.
func backlog(ctx context.Context) (*inputQueue, *slowScreen) {
	screen := &slowScreen{entered: make(chan struct{}), resumed: make(chan struct{})}
	q := startInput(ctx, screen, screen)
	q.add("", inputEvent{Type: typedText, Text: "first"})
	<-screen.entered
	return q, screen
}

func (s *slowScreen) finish(t *testing.T, q *inputQueue, want ...string) {
	t.Helper()
	close(s.resumed)
	if q.close(); !slices.Equal(s.got, want) {
		t.Errorf("the screen got %q, want %q", s.got, want)
	}
}

func TestWaitingInputArrivesInOrderAfterThePageHasGone(t *testing.T) {
	q, screen := backlog(t.Context())
	for _, e := range []inputEvent{{Type: mouseMoved, Text: "old"}, {Type: mouseMoved, Text: "new"}, {Type: typedText, Text: "bad"}, {Type: releaseAll}, {Type: keyDown, Text: "a"}} {
		q.add("", e)
	}
	screen.finish(t, q, "text first", "mouseMoved new", "text bad", "released", "keyDown a", "released")
	if want := []string{"map[inputError:refused]"}; !slices.Equal(screen.errors, want) {
		t.Errorf("the page was told %q, want %q", screen.errors, want)
	}
}

func TestWaitingInputNeverReachesTheNextHolder(t *testing.T) {
	ctx, endLease := context.WithCancel(t.Context())
	q, screen := backlog(ctx)
	q.add("", inputEvent{Type: typedText, Text: "password"})
	endLease()
	screen.finish(t, q, "text first", "released")
}

func TestInputPastALimitIsRefused(t *testing.T) {
	q, screen := backlog(t.Context())
	q.add("", inputEvent{Type: typedText, Text: strings.Repeat("x", maxText+1)})
	for range 6 {
		q.add("", inputEvent{Type: pastedText, Text: strings.Repeat("😀", maxText)})
	}
	screen.finish(t, q, slices.Concat([]string{"text first"}, slices.Repeat([]string{"paste 😀😀😀😀😀"}, 5), []string{"released"})...)
	if len(screen.errors) != 2 || !strings.Contains(screen.errors[0], "the limit is 100000") || !strings.Contains(screen.errors[1], "more than 2 MB") {
		t.Errorf("the page was told %q", screen.errors)
	}
}
