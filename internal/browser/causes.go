package browser

import (
	"errors"
	"strings"
)

// ErrNoDesktop means that Start could not get a desktop for a headed browser.
var ErrNoDesktop = errors.New("a headed browser needs a desktop")

// WithCause returns an error that has the message of err, and that [errors.Is] and [errors.As] match against err
// and then cause. It returns err itself if cause is nil.
func WithCause(err, cause error) error {
	if cause == nil {
		return err
	}
	return causedError{err, cause}
}

type causedError struct{ err, cause error }

func (e causedError) Error() string { return e.err.Error() }

func (e causedError) Unwrap() []error { return []error{e.err, e.cause} }

// RecoverCause returns the first of causes whose text is part of message, or nil. It is only for a message from
// another process that has no way to send the cause as a code.
func RecoverCause(message string, causes ...error) error {
	for _, cause := range causes {
		if strings.Contains(message, cause.Error()) {
			return cause
		}
	}
	return nil
}
