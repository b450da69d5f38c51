package run

// serve has nothing to start: only Linux has xvfb-run.
func (o *owner) serve(order, <-chan nudge) (putAway func(), ok bool) { return func() {}, true }
