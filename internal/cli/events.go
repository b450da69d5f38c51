package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/system/frozen"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

func (a *app) eventsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Print what the broker does as it happens, until it stops",
		Args:  cobra.NoArgs,
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			events, err := c.Watch(cmd.Context(), protocol.WatchRequest{})
			if err != nil {
				return err
			}
			silent := make(chan error, 1)
			go func() {
				silent <- awaitFreeze(cmd.Context(), c)
				_ = c.Close()
			}()
			end := client.ErrLost
			for event := range events {
				if asJSON {
					err = json.NewEncoder(os.Stdout).Encode(event)
				} else {
					_, err = fmt.Printf("%s %-8s %s\n", event.Time.Local().Format(time.TimeOnly), text.Safe(event.Event), text.Safe(event.Message))
				}
				if err != nil {
					return err
				}
				if event.Event == protocol.EventStopping {
					end = nil
				}
			}
			return cmp.Or(<-silent, end)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each event as a line of JSON")
	return cmd
}

// awaitFreeze returns an error if the broker freezes, which would otherwise look like having no events.
// It returns nil when the connection ends.
func awaitFreeze(ctx context.Context, c *client.Client) error {
	for {
		select {
		case <-c.Lost():
			return nil
		case <-time.After(frozen.PingInterval):
		}
		if err := c.Call(ctx, "ping", nil, nil); errors.Is(err, client.ErrNoAnswer) {
			return err
		}
	}
}
