// Package devtools is a small Chrome DevTools Protocol (CDP) client, with only the commands that the broker needs.
package devtools

import "github.com/offstage-dev/offstage/internal/browser/devtools/channel"

// ErrClosed means that the connection to the browser has closed.
var ErrClosed = channel.ErrClosed

// ErrBetweenPages means that a command had no effect, because its tab was committing a navigation.
var ErrBetweenPages = channel.ErrBetweenPages

// Conn is a connection to a browser. It is safe for concurrent use.
type Conn struct{ *channel.Conn }

// Command is a command that has been sent.
type Command = channel.Command

// Event is a notification from the browser, as opposed to a reply to a command.
type Event = channel.Event

// Params holds the parameters of a command.
type Params = channel.Params
