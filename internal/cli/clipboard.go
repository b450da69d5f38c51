package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// holderName is the hidden command that holds a clipboard's text.
const holderName = "__clipboard"

// holderOrder is the holder's standard input, and holderReport its standard output.
type (
	holderOrder struct {
		Grant protocol.Grant
		Text  string
	}
	holderReport struct{ Failure string }
)

func (a *app) clipboardCommand() *cobra.Command {
	var (
		set     bool
		content string
	)
	cmd := &cobra.Command{
		Use:   "clipboard LEASE [--set [TEXT]]",
		Short: "Print or set the text on a lease's clipboard",
		Long: `Clipboard prints the text on the clipboard of a lease's desktop, or nothing if it
is empty. With --set, it puts TEXT there, or else standard input. The text stays
until something else is copied, or the lease ends.`,
		Example: `  offstage clipboard 7 --set < letter.txt
  offstage input 7 key ctrl+a ctrl+c && offstage clipboard 7`,
		DisableFlagsInUseLine: true,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) == 0 || len(args) > 1 && !set {
				return errors.New("give a lease, and a text only with --set, as in: offstage clipboard 7 --set hello")
			}
			if set {
				if content, err = textFrom(args[1:]); !utf8.ValidString(content) {
					return errors.New("the text is not valid UTF-8; convert it first, as with iconv")
				}
			}
			return err
		},
		RunE: a.driving(drive.Clipboard, func(ctx context.Context, d drive.Desktop, grant protocol.Grant) error {
			if set {
				return startHolder(ctx, holderOrder{grant, content})
			}
			content, err := d.Clipboard(ctx)
			if err != nil {
				return err
			}
			return printClipboard(content)
		}),
	}
	cmd.Flags().BoolVar(&set, "set", false, "replace the clipboard's text; an empty text clears it")
	return cmd
}

// printClipboard writes the exact text to a file or pipe. On a terminal, it escapes what could control the terminal.
func printClipboard(content string) error {
	if out, err := os.Stdout.Stat(); err == nil && out.Mode()&os.ModeCharDevice != 0 {
		var safe strings.Builder
		for line := range strings.Lines(content) {
			cells := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
			for i := range cells {
				cells[i] = text.Safe(cells[i])
			}
			safe.WriteString(strings.Join(cells, "\t") + "\n")
		}
		content = safe.String()
	}
	_, err := io.WriteString(os.Stdout, content)
	return err
}

// startHolder leaves a process behind to hold the text, because an X clipboard lasts only as long as its owner. The
// holder does not keep the lease, and exits when the desktop disconnects it.
func startHolder(ctx context.Context, order holderOrder) error {
	holder := exec.Command(proc.Self(), holderName)
	holder.Args[0], holder.Dir = os.Args[0], "/"
	orders, err := holder.StdinPipe()
	if err != nil {
		return err
	}
	reports, err := holder.StdoutPipe()
	if err != nil {
		return err
	}
	if err := proc.StartDetached(holder); err != nil {
		return fmt.Errorf("cannot start the process that holds the clipboard: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = holder.Process.Kill() })()
	var report holderReport
	if json.NewEncoder(orders).Encode(order) != nil || json.NewDecoder(reports).Decode(&report) != nil {
		return errors.New("the process that holds the clipboard was killed; try again")
	}
	if report.Failure != "" {
		return errors.New(report.Failure)
	}
	return nil
}

func (a *app) holderCommand() *cobra.Command {
	return &cobra.Command{
		Use:    holderName,
		Hidden: true,
		RunE: a.work(func(cmd *cobra.Command, _ []string) error {
			var report holderReport
			released, err := holdClipboard(cmd.Context())
			if err != nil {
				report.Failure = err.Error()
			}
			if json.NewEncoder(os.Stdout).Encode(report) == nil && err == nil {
				<-released
			}
			return err
		}),
	}
}

func holdClipboard(ctx context.Context) (released <-chan struct{}, err error) {
	var order holderOrder
	if err := json.NewDecoder(os.Stdin).Decode(&order); err != nil {
		return nil, err
	}
	desktop, err := drive.Of(order.Grant, drive.Clipboard)
	if err != nil {
		return nil, err
	}
	return desktop.SetClipboard(ctx, order.Text)
}
