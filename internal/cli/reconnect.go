package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/protocol"
)

// maxLosses is how many brokers may go away during one command before it gives up.
const maxLosses = 10

// acrossRestarts connects to the broker and calls do. If the broker is restarted or crashes meanwhile, it calls do again
// with a connection to the next one.
func (a *app) acrossRestarts(cmd *cobra.Command, do func(*client.Client) error) error {
	broker, err := a.broker(cmd)
	if err != nil {
		return err
	}
	for range maxLosses {
		var c *client.Client
		if c, err = client.Connect(cmd.Context(), broker); err != nil {
			return err
		}
		var events <-chan protocol.Event
		if events, err = c.Watch(cmd.Context(), protocol.WatchRequest{Own: true}); err == nil {
			err = do(c)
		}
		if _ = c.Close(); !errors.Is(err, client.ErrLost) {
			return err
		}
		for event := range events {
			if event.Event == protocol.EventStopping {
				return errors.New("the broker was stopped")
			}
		}
	}
	return err
}
