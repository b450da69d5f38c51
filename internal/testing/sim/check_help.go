package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// ask is a request for help that is waiting for a person.
type ask struct {
	lease.Ask
	id       int64   // 0 until status has shown it
	about    []int64 // those of its leases that are still live
	deadline time.Time
}

func (c *checker) needsHelp(g *grant) bool {
	return slices.ContainsFunc(c.asks, func(a *ask) bool { return slices.Contains(a.about, int64(g.ID)) })
}

func (c *checker) helpEvent(event lease.Event) {
	switch e := event.(type) {
	case lease.Ask:
		c.askForHelp(e)
	case lease.Answer:
		i := slices.IndexFunc(c.asks, func(a *ask) bool { return a.id == e.Lease || slices.Contains(a.about, e.Lease) })
		if c.expected[e.Ticket] = i >= 0; i >= 0 {
			oldest := c.asks[i]
			c.closeAsks(func(a *ask) bool { return a == oldest })
			c.expected[oldest.Ticket], c.answers[oldest.Ticket] = true, e.Answer
		}
	case lease.Disconnect:
		c.closeAsks(func(a *ask) bool { return a.Conn == e.Conn })
	case lease.Shutdown:
		c.closeAsks(func(*ask) bool { return true })
	}
}

func (c *checker) askForHelp(e lease.Ask) {
	if c.stopping || c.outage || slices.ContainsFunc(e.Leases, func(id int64) bool { return c.liveGrant(lease.ID(id)) == nil }) {
		c.expected[e.Ticket] = false
		return
	}
	a := &ask{Ask: e}
	if e.TimeoutMS > 0 {
		a.deadline = c.now.Add(time.Duration(e.TimeoutMS) * time.Millisecond)
	}
	for _, id := range e.Leases {
		if !slices.Contains(a.about, id) {
			a.about = append(a.about, id)
			c.use(lease.Use{Lease: lease.ID(id), Browser: true})
		}
	}
	c.asks = append(c.asks, a)
}

// closeAsks records that the matching requests must fail in this step.
func (c *checker) closeAsks(match func(*ask) bool) {
	c.asks = slices.DeleteFunc(c.asks, func(a *ask) bool {
		if !match(a) {
			return false
		}
		c.expected[a.Ticket] = false
		for _, id := range a.about {
			c.use(lease.Use{Lease: lease.ID(id), Browser: true, Done: true})
		}
		return true
	})
}

func (c *checker) expireAsks() {
	c.closeAsks(func(a *ask) bool { return !a.deadline.IsZero() && !a.deadline.After(c.now) })
}

// dropFromAsks handles a lease that has ended or been taken back. A request fails with the last of its leases.
func (c *checker) dropFromAsks(id lease.ID) {
	c.closeAsks(func(a *ask) bool { return slices.Equal(a.about, []int64{int64(id)}) })
	for _, a := range c.asks {
		if i := slices.Index(a.about, int64(id)); i >= 0 {
			a.about = slices.Delete(a.about, i, i+1)
			c.use(lease.Use{Lease: id, Browser: true, Done: true})
		}
	}
}

func (c *checker) deliverAnswer(r lease.Reply) {
	if answer, due := c.answers[r.Ticket]; due {
		must(r.Answer != nil && *r.Answer == answer, "help: the client gets the person's answer", r.Ticket)
		delete(c.answers, r.Ticket)
	}
}

func (c *checker) checkHelp(status protocol.Status, cause lease.Event, effects []lease.Effect) {
	must(len(status.Asks) == len(c.asks), "help: status shows exactly the requests that are waiting")
	for i, shown := range status.Asks {
		a := c.asks[i]
		must(shown.Message == a.Message && slices.Equal(shown.Leases, a.about), "help: status shows the oldest first, with its live leases", a.Ticket)
		must(c.leases[lease.ID(shown.ID)] == nil, "help: a request's id is not a lease's", shown.ID)
		must(a.deadline.IsZero() || c.wakesBy(a.deadline), "help: a request times out on time", a.Ticket)
		a.id = shown.ID
	}
	if answer, ok := cause.(lease.Answer); ok {
		for _, effect := range effects {
			notice, _ := effect.(lease.Notice)
			must(!strings.Contains(notice.Event.Message, answer.Reply), "help: a person's reply is not announced", answer.Ticket)
		}
	}
}
