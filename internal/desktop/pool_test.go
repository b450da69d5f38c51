package desktop

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// fakeKind accepts one screen size. Its other methods, which come from the nil interfaces, must not be called.
type fakeKind struct {
	kind
	supervisor
	screen  string
	windows map[string]int // by desktop name
	kept    []string
	// hang, if not nil, makes Prepare wait until it is closed, and then create nothing.
	hang chan struct{}
}

func newFakeKind(screen string) *fakeKind {
	return &fakeKind{screen: screen, windows: map[string]int{}}
}

func (k *fakeKind) Accepts(spec Spec) bool { return spec.Screen == k.screen }

func (k *fakeKind) Has(name string) bool {
	_, ok := k.windows[name]
	return ok
}

func (k *fakeKind) Prepare(_ context.Context, name string, _ Spec) (map[string]string, error) {
	if k.hang != nil {
		<-k.hang
	} else {
		k.windows[name] = 0
	}
	return nil, nil
}

func (k *fakeKind) Remove(_ context.Context, name string) error {
	delete(k.windows, name)
	return nil
}

func (k *fakeKind) Windows(_ context.Context, name string) (int, error) { return k.windows[name], nil }
func (k *fakeKind) Keep(name string, _ []proc.ID, _ time.Time)          { k.kept = append(k.kept, name) }
func (k *fakeKind) Retire(context.Context, bool) []string               { return []string{k.screen} }

func TestCallsReachTheKindThatTheSpecChose(t *testing.T) {
	first, second := newFakeKind("first"), newFakeKind("second")
	pool := newPool(first, second)
	_, err := pool.Prepare(t.Context(), "a", Spec{Screen: "second"})
	rig.Check(t, err)
	second.windows["a"] += 3
	windows, err := pool.Windows(t.Context(), "a")
	rig.Check(t, err)
	rig.Equal(t, "the windows", windows, 3)

	pool.Keep("a", nil, time.Time{})
	pool.Keep("not adopted yet", nil, time.Time{})
	rig.Equal(t, "what each kind keeps", [][]string{first.kept, second.kept}, [][]string{{"not adopted yet"}, {"a", "not adopted yet"}})

	_, err = pool.Prepare(t.Context(), "b", Spec{Screen: "third"})
	rig.Equal(t, "whether a third kind is unsupported", errors.Is(err, ErrUnsupported), true)
}

func TestADesktopChangesKindOnlyOnceItIsEmpty(t *testing.T) {
	first, second := newFakeKind("first"), newFakeKind("second")
	pool := newPool(first, second)
	first.windows["a"] = 1
	_, err := pool.Prepare(t.Context(), "a", Spec{Screen: "second"})
	rig.Equal(t, "the error", err, ErrDirty)
	rig.Equal(t, "which kinds have it while it is dirty", []bool{first.Has("a"), second.Has("a")}, []bool{true, false})

	first.windows["a"] = 0
	_, err = pool.Prepare(t.Context(), "a", Spec{Screen: "second"})
	rig.Check(t, err)
	rig.Equal(t, "which kinds have it afterwards", []bool{first.Has("a"), second.Has("a")}, []bool{false, true})
}

func TestHungDesktopsDelayAnotherForOnlyOneTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hung := &fakeKind{screen: "hung", hang: make(chan struct{})}
		defer close(hung.hang)
		pool := newPool(hung, newFakeKind(""))
		for i := range cap(pool.turns) {
			go func() { _, _ = pool.Prepare(t.Context(), string(rune('A'+i)), Spec{Screen: "hung"}) }()
		}
		synctest.Wait()
		began := time.Now()
		_, err := pool.Prepare(t.Context(), "healthy", Spec{})
		rig.Check(t, err)
		rig.Equal(t, "the delay", time.Since(began), longestTurn)
	})
}

func TestRetireWaitsForAPrepareInProgressAndRefusesLaterOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &fakeKind{screen: "slow", hang: make(chan struct{})}
		pool := newPool(slow, newFakeKind("other"))
		go func() { _, _ = pool.Prepare(t.Context(), "a", Spec{Screen: "slow"}) }()
		synctest.Wait()
		began := time.Now()
		time.AfterFunc(time.Second, func() { close(slow.hang) })
		rig.Equal(t, "the messages", pool.Retire(t.Context(), false), []string{"slow", "other"})
		rig.Equal(t, "the wait", time.Since(began), time.Second)
		_, err := pool.Prepare(t.Context(), "b", Spec{Screen: "other"})
		rig.Equal(t, "the error", err, errClosed)
	})
}
