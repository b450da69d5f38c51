package devtools

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// copyNothing replaces the clipboard's content with nothing. The newer navigator.clipboard does not exist on about:blank.
const copyNothing = `{
	const replace = event => { event.clipboardData.setData("text/plain", ""); event.preventDefault(); };
	addEventListener("copy", replace);
	const copied = document.execCommand("copy");
	removeEventListener("copy", replace);
	copied;
}`

// emptyClipboard overwrites the clipboard from a blank tab. It keeps trying until ctx ends, because the clipboard may
// hold a password that the next holder must not get.
func (c *Conn) emptyClipboard(ctx context.Context, tab string) error {
	session, err := c.Attach(ctx, tab)
	if err != nil {
		return fmt.Errorf("its clipboard was not emptied: %w", err)
	}
	defer c.Detach(ctx, session)
	_ = c.CallIn(ctx, session, "Emulation.setFocusEmulationEnabled", Params{"enabled": true}, nil) // a background tab may not copy
	// A tab that has only just opened may have no page to run a script in, and then refuses to copy for a while.
	for ; ; time.Sleep(pollInterval) {
		var reply struct{ Result struct{ Value bool } }
		err := c.CallIn(ctx, session, "Runtime.evaluate", Params{"expression": copyNothing, "userGesture": true}, &reply)
		if reply.Result.Value {
			return nil
		} else if err != nil && (ctx.Err() != nil || errors.Is(err, ErrClosed)) {
			return fmt.Errorf("its clipboard was not emptied: %w", err)
		}
	}
}
