package cli

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
)

// followInterval is how often logs --follow looks for more output.
const followInterval = 100 * time.Millisecond

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:                   "logs [-f] LEASE",
		Short:                 "Print the output of a lease's detached commands",
		DisableFlagsInUseLine: true,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give a lease, as in: offstage logs work")
			}
			return checkLease(args[0])
		},
		RunE: a.work(func(cmd *cobra.Command, args []string) error {
			var (
				lease int64
				log   logReader
			)
			defer log.close()
			return a.acrossRestarts(cmd, func(c *client.Client) (err error) {
				if lease == 0 {
					if lease, err = findLease(cmd.Context(), c, args[0]); err != nil {
						return err
					}
				}
				for ; ; time.Sleep(followInterval) {
					var state struct {
						Path string
						Live bool
					}
					if err := c.Call(cmd.Context(), "log", map[string]int64{"lease": lease}, &state); err != nil {
						return err
					}
					if err := log.copyNew(os.Stdout, state.Path); err != nil || !follow || !state.Live {
						return err
					}
				}
			})
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the lease ends")
	return cmd
}

// logReader reads a log that is renamed to NAME.old whenever it is full.
type logReader struct {
	file  *os.File
	begun bool
}

// copyNew copies what has been added to the log since the last call.
func (r *logReader) copyNew(to io.Writer, path string) (err error) {
	if !r.begun {
		r.file, _ = os.Open(path + ".old")
		r.begun = true
	}
	for {
		latest, missing := os.Stat(path)
		if r.file != nil {
			if _, err := io.Copy(to, r.file); err != nil {
				return err
			}
			if ours, err := r.file.Stat(); err != nil || missing == nil && os.SameFile(ours, latest) {
				return err
			}
		}
		if errors.Is(missing, fs.ErrNotExist) { // nothing has been written yet, or the log is being renamed
			return nil
		}
		r.close()
		if r.file, err = os.Open(path); err != nil {
			return cmp.Or(missing, err)
		}
	}
}

func (r *logReader) close() {
	if r.file != nil {
		_ = r.file.Close()
	}
}
