package protocol

import "fmt"

// Code names a kind of refusal. It is an error itself, so that a caller can
// write errors.Is(err, protocol.Full).
type Code string

// The error codes.
const (
	BadRequest    Code = "bad-request"
	UnknownOp     Code = "unknown-op"
	Full          Code = "full"
	NoPort        Code = "no-port"
	Desktop       Code = "desktop"
	NoLease       Code = "no-lease"
	NotYours      Code = "not-yours"
	NoProcess     Code = "no-process"
	TooLong       Code = "too-long"
	Unauthorized  Code = "unauthorized"
	RetainedLimit Code = "retained-limit"
	ProfileMode   Code = "profile-mode"
	QueueFull     Code = "queue-full"
	Unsupported   Code = "unsupported"
	StartFailed   Code = "start-failed"
	WaitTimeout   Code = "wait-timeout"
	// Cancelled is the reply to a waiting lease request that its own connection withdrew.
	Cancelled Code = "cancelled"
	// Unavailable means that the broker itself is short of something, such as
	// disk or file descriptors, or is stopping. Its leases are kept.
	Unavailable Code = "unavailable"
)

func (c Code) Error() string { return string(c) }

// Error is a refused request.
type Error struct {
	Code    Code   `json:"error"`
	Message string `json:"message"`
}

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message + " (" + string(e.Code) + ")" }

// Unwrap returns the error's Code.
func (e *Error) Unwrap() error { return e.Code }
