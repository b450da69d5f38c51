package desktop

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/offstage-dev/offstage/internal/shim/control"
)

// adoption tracks the shims that did not answer when the pool was opened. The pool cannot tell which desktop
// such a shim runs until it answers, so it keeps them all for as long as any desktop in use has no known shim.
// shimKind.mu guards the fields.
type adoption struct {
	unresponsive []*control.Shim
	// awaited maps each desktop that is in use, but has no known shim, to the arguments of the last Keep for it.
	awaited map[string]control.Tenants
	// settled is set once Keep has been called for every desktop that is in use.
	settled bool
	ending  sync.WaitGroup
}

// description is the result of a shim's Describe. The fields of a shim's request have the names of Spec's.
type description struct {
	Name string
	Spec
}

// adopt adopts the desktops that an earlier broker left running, and lists those that answer.
func (k *shimKind) adopt() ([]Found, error) {
	k.shims, k.awaited = map[string]*control.Shim{}, map[string]control.Tenants{}
	shims, err := control.Adopt(k.opts.Registry)
	k.sweep()
	requests, unresponsive := control.Describe[description](shims, "Desktop1.Describe")

	k.mu.Lock()
	defer k.mu.Unlock()
	var found []Found
	for _, s := range shims {
		request := requests[s]
		switch {
		case slices.Contains(unresponsive, s):
			k.opts.Logf("the desktop shim with pid %d does not answer", s.ID.PID)
			go k.adoptLate(s)
		case request.Name == "" || k.shims[request.Name] != nil:
			s.Close() // the shim exits by itself once it is abandoned
		default:
			k.add(request.Name, s)
			found = append(found, Found{Name: request.Name, Spec: request.Spec})
		}
	}
	k.unresponsive = unresponsive
	return found, err
}

// adoptLate waits for a shim that did not answer in adopt. When the shim answers, adoptLate adds it to the pool,
// or ends it if it is no longer needed.
func (k *shimKind) adoptLate(s *control.Shim) {
	request, err := control.Call[description](context.Background(), s, "Desktop1.Describe", control.None{})
	k.mu.Lock()
	defer k.mu.Unlock()
	i := slices.Index(k.unresponsive, s)
	if i < 0 {
		return // it is being ended, or the pool has closed
	}
	k.unresponsive = slices.Delete(k.unresponsive, i, i+1)
	tenants, awaited := k.awaited[request.Name]
	if err != nil || k.shims[request.Name] != nil || k.settled && !awaited {
		k.ending.Go(func() { k.end(context.Background(), s) })
		return
	}
	k.opts.Logf("desktop %s has answered, and is adopted", request.Name)
	k.add(request.Name, s)
	if awaited {
		s.Keep(tenants)
		delete(k.awaited, request.Name)
	}
	k.endUnwanted()
}

func (k *shimKind) Settle() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.settled = true
	k.endUnwanted()
}

// abandon stops waiting for a desktop's shim to answer. If the unresponsive shims are then no longer needed,
// abandon ends them and waits until they have exited.
func (k *shimKind) abandon(name string) {
	k.mu.Lock()
	delete(k.awaited, name)
	ended := k.endUnwanted()
	k.mu.Unlock()
	ended.Wait()
}

// endUnwanted starts ending the unresponsive shims if no desktop in use can be among them. The returned
// WaitGroup is done when they have exited. The caller must hold k.mu.
func (k *shimKind) endUnwanted() (ended *sync.WaitGroup) {
	ended = new(sync.WaitGroup)
	if !k.settled || len(k.awaited) > 0 || len(k.unresponsive) == 0 {
		return ended
	}
	for _, s := range k.unresponsive {
		k.opts.Logf("ending the desktop shim with pid %d, which has not answered and is not in use", s.ID.PID)
		ended.Go(func() { k.end(context.Background(), s) })
	}
	k.unresponsive = nil
	k.ending.Go(ended.Wait)
	return ended
}

// candidates returns the named desktop's shim. If the desktop is in use and its shim is not known, candidates
// returns all of the unresponsive shims.
func (k *shimKind) candidates(name string) []*control.Shim {
	k.mu.Lock()
	defer k.mu.Unlock()
	if s := k.shims[name]; s != nil {
		return []*control.Shim{s}
	}
	if _, awaited := k.awaited[name]; awaited {
		return slices.Clone(k.unresponsive)
	}
	return nil
}

func (k *shimKind) takeUnresponsive() []*control.Shim {
	k.mu.Lock()
	defer k.mu.Unlock()
	unresponsive := k.unresponsive
	k.unresponsive = nil
	return unresponsive
}

// running returns the named desktop's shim, or says why there is none.
func (k *shimKind) running(name string) (*control.Shim, error) {
	if s := k.shim(name); s != nil {
		return s, nil
	}
	if len(k.candidates(name)) > 0 {
		return nil, fmt.Errorf("desktop %s has not answered since the broker started", name)
	}
	return nil, fmt.Errorf("desktop %s has died", name)
}
