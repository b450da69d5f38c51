package desktop_test

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/broker/logfile"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/local"
	"github.com/offstage-dev/offstage/internal/daemon/metrics"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// win32 is a fake station that counts the desktops created and closed, since real ones leak resources in DWM.
type win32 struct {
	sync.Mutex
	made, closed int
	dirty        map[string]bool
	refusal      error
}

func (*win32) Claim(string) (func(), error)        { return func() {}, nil }
func (*win32) Open(string) (desktop.Handle, error) { return nil, fs.ErrNotExist }

func (w *win32) Create(name string) (desktop.Handle, error) {
	w.Lock()
	defer w.Unlock()
	if w.refusal == nil {
		w.made++
	}
	return handle{w, name}, w.refusal
}

func (w *win32) change(apply func()) {
	w.Lock()
	defer w.Unlock()
	apply()
}

type handle struct {
	*win32
	name string
}

func (h handle) Close() { h.change(func() { h.closed++ }) }

func (h handle) Owners() (pids []int) {
	h.change(func() {
		if h.dirty[h.name] {
			pids = []int{1234}
		}
	})
	return pids
}

// nopStore is a store and a gateway that do nothing.
type nopStore struct{ broker.Gateway }

func (nopStore) Load(context.Context) (lease.Stored, error)  { return lease.Stored{}, nil }
func (nopStore) Commit(context.Context, []lease.Write) error { return nil }
func (nopStore) Close(lease.ID, string)                      {}

// serve runs a real broker, with the usual settings, on a fake Win32.
func serve(t *testing.T) (*win32, *broker.Broker) {
	t.Helper()
	fake := &win32{dirty: map[string]bool{}}
	desktop.UseStation(t, fake)
	t.Setenv("OFFSTAGE_HOME", t.TempDir())
	paths, err := home.Locate("")
	rig.Check(t, err)
	rules := lease.Config{
		Max: 32, Prefix: "desktop-", Spares: 1, Browsers: 4,
		IdleTTL: 10 * time.Minute, SweepInterval: 30 * time.Second, WaitTimeout: 5 * time.Minute, StartTimeout: 2 * time.Minute,
	}
	b, err := broker.Open(broker.Options{
		Rules: rules, Paths: paths, Store: nopStore{}, Gateway: nopStore{}, Log: &logfile.Log{}, Meter: metrics.New(),
		Desktops: func(o desktop.Options) (broker.Desktops, []desktop.Found, error) { return desktop.Open(o) },
		Allocator: func(host browser.Host) (browser.Allocator, error) {
			return local.Open(local.Options{Paths: paths}, host)
		},
	})
	rig.Check(t, err)
	t.Cleanup(b.Close)
	return fake, b
}

func TestAThousandLeasesMakeNoMoreDesktopsThanWereInUseAtOnceAndCloseNone(t *testing.T) {
	fake, b := serve(t)
	session, random := b.Connect(0), rand.New(rand.NewPCG(1, 2))
	var live []protocol.Grant
	most := 0
	for range 1000 {
		// On Linux, a different screen size or window manager may need a new X server. Here it must not create a
		// desktop.
		request := protocol.LeaseRequest{Screen: []string{"", "800x600"}[random.IntN(2)], WM: random.IntN(2) == 0}
		grant, err := session.Lease(request).Grant(t.Context())
		rig.Check(t, err)
		live = append(live, grant)
		most = max(most, len(live))
		fake.change(func() { rig.Equal(t, "the desktops made", fake.made, most) })
		for len(live) > random.IntN(20) {
			i := random.IntN(len(live))
			rig.Check(t, session.Release(t.Context(), lease.ID(live[i].Lease)))
			live = slices.Delete(live, i, i+1)
		}
	}
	_, err := b.Stop(t.Context(), false)
	rig.Check(t, err)
	fake.change(func() { rig.Equal(t, "the desktops made and closed", []int{fake.made, fake.closed}, []int{most, 0}) })
}

func TestADirtyDesktopIsKeptAndLentAgain(t *testing.T) {
	fake, b := serve(t)
	session := b.Connect(0)
	take := func() protocol.Grant {
		grant, err := session.Lease(protocol.LeaseRequest{}).Grant(t.Context())
		rig.Check(t, err)
		return grant
	}
	first := take()
	fake.change(func() { fake.dirty[first.Desktop] = true })
	rig.Check(t, session.Release(t.Context(), lease.ID(first.Lease)))
	rig.Equal(t, "the slot while the first is dirty", take().Slot, 2)

	fake.change(func() { clear(fake.dirty) })
	rig.Await(t, "the first desktop to be free", func() bool {
		status, err := b.Status(t.Context())
		return err == nil && status.Slots[0].State == protocol.SlotFree
	})
	rig.Equal(t, "the slot after that", take().Slot, 1)
	fake.change(func() { rig.Equal(t, "the desktops made and closed", []int{fake.made, fake.closed}, []int{2, 0}) })
}

func TestARefusedDesktopIsTriedAgainForTheNextLease(t *testing.T) {
	fake, b := serve(t)
	session := b.Connect(0)
	fake.change(func() { fake.refusal = errors.New("the heap is full") })
	_, err := session.Lease(protocol.LeaseRequest{Wait: true}).Grant(t.Context())
	rig.Equal(t, "whether the error is desktop", errors.Is(err, protocol.Desktop), true)
	rig.Match(t, err.Error(), "the heap is full")

	fake.change(func() { fake.refusal = nil })
	grant, err := session.Lease(protocol.LeaseRequest{}).Grant(t.Context())
	rig.Check(t, err)
	rig.Equal(t, "the slot", grant.Slot, 1)
}
