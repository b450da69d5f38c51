package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

func (a *app) askCommand() *cobra.Command {
	var (
		lease   string
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "ask [--lease LEASE] [--timeout TIME] MESSAGE",
		Short: "Ask a person for help, and wait for the answer",
		Long: `Ask shows MESSAGE in offstage ps and on the live page (offstage ui), where a person
can take over the lease's screen. It prints the person's reply.

It exits with 0 if the person is done, 1 if they declined, 124 on --timeout, and
125 for a failure of its own.`,
		Example:               `  offstage ask --lease work --timeout 10m "Please solve the CAPTCHA"`,
		Annotations:           wrapper,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || timeout < 0 {
				return errors.New(`give a message, and no negative --timeout, as in: offstage ask "Please log in"`)
			}
			answer, err := a.ask(cmd, cmp.Or(lease, os.Getenv("OFFSTAGE_LEASE")), strings.Join(args, " "), timeout)
			if answer.Reply != "" {
				printReply(answer.Reply)
			}
			switch a.status = new(0); {
			case errors.Is(err, protocol.WaitTimeout):
				*a.status = run.StatusTimeout
				return fmt.Errorf("nobody answered within %s", timeout)
			case err != nil:
				*a.status = run.StatusFailed
			case answer.Declined:
				*a.status = exitFailed
				return errors.New("the person declined")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&lease, "lease", "", "the `LEASE` whose screen the person needs (default: $OFFSTAGE_LEASE)")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after `TIME`, such as 10m")
	return cmd
}

func (a *app) ask(cmd *cobra.Command, lease, message string, timeout time.Duration) (answer protocol.Answer, err error) {
	deadline, request := time.Now().Add(timeout), protocol.AskRequest{Message: message}
	err = a.acrossRestarts(cmd, func(c *client.Client) error {
		if lease != "" && request.Leases == nil {
			id, err := findLease(cmd.Context(), c, lease)
			if err != nil {
				return err
			}
			request.Leases = []int64{id}
		}
		if timeout > 0 {
			request.TimeoutMS = max(1, time.Until(deadline).Milliseconds())
		}
		return c.Call(cmd.Context(), "ask", request, &answer)
	})
	return answer, err
}

// printReply prints a person's reply exactly, unless a terminal would interpret it.
func printReply(reply string) {
	if info, err := os.Stdout.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		fmt.Println(reply)
		return
	}
	for line := range strings.SplitSeq(reply, "\n") {
		fmt.Println(text.Safe(line))
	}
}

func (a *app) answerCommand() *cobra.Command {
	var declined bool
	cmd := &cobra.Command{
		Use:                   "answer LEASE [--decline] [TEXT]",
		Short:                 "Answer a request for help",
		Long:                  `Answer ends the oldest request for help about LEASE. For a request that names no lease, give the number that offstage ps shows.`,
		DisableFlagsInUseLine: true,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give the lease whose request you are answering; offstage ps lists the requests")
			}
			return checkLease(args[0])
		},
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
			id, err := findLease(cmd.Context(), c, args[0])
			if err != nil {
				return err
			}
			return c.Call(cmd.Context(), "answer", protocol.Answer{Lease: id, Declined: declined, Reply: strings.Join(args[1:], " ")}, nil)
		}),
	}
	cmd.Flags().BoolVar(&declined, "decline", false, "say that you will not do it")
	return cmd
}
