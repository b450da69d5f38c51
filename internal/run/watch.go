package run

import (
	"context"
	"os"
)

// watch prints a link to the lease's viewer, and opens it. Call it before the command starts: from then on this process adopts
// its orphaned descendants, and would take the user's browser for one of the command's processes.
func watch(ctx context.Context, k *keeper, open func(link string) error) error {
	if open == nil {
		return nil
	}
	link, err := k.link(ctx, false)
	if err != nil {
		return err
	}
	printMessage("watch lease %d at %s", k.grant.Lease, link)
	if os.Getenv("OFFSTAGE_LEASE") != "" {
		printMessage("open that link yourself: this run is inside another lease, where a browser would be out of your sight or end with that lease")
		return nil
	}
	if link, err = k.link(ctx, true); err != nil { // other users can read a browser's command line
		return err
	}
	if err := open(link); err != nil {
		printMessage("open that link yourself: %v", err)
	}
	return nil
}
