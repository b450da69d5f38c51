// Package sim runs the real lease machine in a simulated world, in which clients die, allocators fail or give
// wrong answers, the store returns errors and the broker crashes. A seed determines a whole run, which is called
// a history. A checker that shares no code with the machine checks each step against the design's rules.
package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
)

// Store is the broker's Store.
type Store interface {
	Load(context.Context) (lease.Stored, error)
	Commit(context.Context, []lease.Write) error
}

const (
	maxSteps = 50_000 // more steps than this mean that the machine is in an endless loop
	// settleTime is far more than any deadline, back-off or queue needs.
	settleTime = time.Hour
)

var (
	epoch    = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	errFault = errors.New("a fault")
)

// sim is the state of one run.
type sim struct {
	*rand.Rand
	plan  plan
	now   time.Time
	tasks []task // sorted so that the soonest is last
	steps int
	trace io.Writer
	store Store
	// storeBack is when a shared store can be reached again.
	storeBack time.Time

	world         world
	broker        *broker // nil while there is none
	check         checker
	lastID        int // the last id given to a ticket, connection or process
	keyed         map[string]lease.Request
	named         map[string]lease.Request // the usual request for each name
	actor         lease.Caller             // who performs the present action
	settling      bool
	faultsStopped bool
}

type task struct {
	at  time.Time
	run func()
}

// violation describes a broken rule. It is the value of a panic that Run recovers.
type violation string

func must(ok bool, rule string, about ...any) {
	if !ok {
		panic(violation(fmt.Sprint(rule, " ", about)))
	}
}

// Run plays a seed's history over an empty store, and returns how many steps the
// machine took. Each is written to trace, unless that is nil.
func Run(seed uint64, store Store, trace io.Writer) (steps int, err error) {
	s := &sim{Rand: rand.New(rand.NewPCG(seed, 0)), now: epoch, store: store, trace: trace, world: newWorld()}
	s.keyed, s.named = map[string]lease.Request{}, map[string]lease.Request{}
	s.plan = s.makePlan()
	s.check = newChecker(&s.world)
	defer func() {
		steps = s.steps
		switch cause := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("seed %d, step %d: %s", seed, s.steps, cause)
		default:
			err = fmt.Errorf("seed %d, step %d: panic: %v\n%s", seed, s.steps, cause, debug.Stack())
		}
	}()
	settings := s.plan
	settings.mix = nil // its functions would be printed as addresses
	s.log("%+v", settings)
	s.boot()
	for range 4 * count(s.plan.team) {
		if s.broker != nil {
			s.addUser()
		}
	}
	for range s.plan.actions {
		s.pass(s.span(s.plan.gap))
		if s.broker != nil {
			s.act()
		}
	}
	s.settle()
	return s.steps, nil
}

// settle turns the faults off, and then checks that the queue drains and that nothing is left behind.
func (s *sim) settle() {
	s.log("the faults stop")
	s.plan.faults, s.faultsStopped = faults{}, true
	s.until("the queue drains", func() bool {
		if s.broker == nil {
			return false
		}
		s.releaseAll()
		s.resolveForeign()
		return s.broker != nil && s.check.drained() && !s.storeIsDown()
	})
	s.until("only retained browsers remain", s.check.atRest)
	s.until("no private profile remains", s.privateProfilesAreGone)
	s.settling = true
	s.shutDown()
	s.until("the broker stops", func() bool { return s.broker == nil })
	s.check.nothingRemains(s.load())
}

func (s *sim) until(what string, done func() bool) {
	for deadline := s.now.Add(settleTime); !done(); s.pass(time.Second) {
		must(s.now.Before(deadline), "once the faults stop, "+what)
	}
}

// after runs f once d has passed. Tasks that are due together run in the order given.
func (s *sim) after(d time.Duration, f func()) {
	at := s.now.Add(d)
	i, _ := slices.BinarySearchFunc(s.tasks, at, func(t task, at time.Time) int { return at.Compare(t.at) })
	s.tasks = slices.Insert(s.tasks, i, task{at: at, run: f})
}

func (s *sim) pass(d time.Duration) {
	end := s.now.Add(d)
	for len(s.tasks) > 0 && !s.tasks[len(s.tasks)-1].at.After(end) {
		t := s.tasks[len(s.tasks)-1]
		s.tasks, s.now = s.tasks[:len(s.tasks)-1], t.at
		t.run()
	}
	s.now = end
}

func (s *sim) log(format string, args ...any) {
	if s.trace != nil {
		fmt.Fprintf(s.trace, "%9s %s\n", s.now.Sub(epoch), fmt.Sprintf(format, args...))
	}
}

func (s *sim) newID() int {
	s.lastID++
	return s.lastID
}

func (s *sim) chance(p float64) bool { return p > 0 && s.Float64() < p }

// span returns a random duration of up to d. It uses coarse units, so that things often happen at the same
// instant.
func (s *sim) span(d time.Duration) time.Duration { return d * time.Duration(s.IntN(11)) / 10 }

func oneOf[T any](s *sim, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s *sim) duration(unit time.Duration, counts ...int) time.Duration {
	return unit * time.Duration(oneOf(s, counts...))
}

// keys lists a map's keys in order, so that a seed replays exactly.
func keys[K cmp.Ordered, V any](m map[K]V) []K {
	sorted := make([]K, 0, len(m))
	for key := range m {
		sorted = append(sorted, key)
	}
	slices.Sort(sorted)
	return sorted
}

// someKey picks one of a map's keys, if it has any.
func someKey[K cmp.Ordered, V any](s *sim, m map[K]V) (key K, ok bool) {
	if len(m) == 0 {
		return key, false
	}
	return oneOf(s, keys(m)...), true
}
