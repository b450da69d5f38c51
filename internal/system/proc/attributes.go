package proc

import "runtime"

// Attributes are what a process passes on to its children besides its variables and files.
// Each system uses the fields that it has. The JSON form is stored with a broker's settings.
type Attributes struct {
	Umask int `json:"umask"`
	Nice  int `json:"nice"`
	// Policy is Linux's scheduling policy, or Windows's priority class.
	Policy     uint32 `json:"policy"`
	IOPriority int    `json:"io_priority"`
	OOMScore   int    `json:"oom_score_adj"`
	// CPUs are the numbers of the processors that it may use.
	CPUs   []int            `json:"cpus"`
	Limits map[string]Limit `json:"limits"`
}

// Limit is a resource limit, as ulimit sets it.
type Limit struct {
	Soft uint64 `json:"soft"`
	Hard uint64 `json:"hard"`
}

// OwnAttributes returns this process's attributes.
func OwnAttributes() Attributes { return ownAttributes() }

// UsualAttributes returns the attributes of a process that nobody has restricted or favoured.
func UsualAttributes() Attributes { return usualAttributes() }

// WithAttributes calls start, whose child processes get no ignored or blocked signal and,
// unless a is nil, as much of a as this user may set. Some attributes belong to the whole
// process and stay changed, so only a process that is about to exit should call it.
func WithAttributes(a *Attributes, start func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// On Linux a child inherits from the thread that forks it. That thread ends with this goroutine.
		runtime.LockOSThread()
		if a != nil {
			a.apply()
		}
		defer resetSignals()()
		start()
	}()
	<-done
}
