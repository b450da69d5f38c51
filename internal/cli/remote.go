package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/system/home"
)

// alsoRemote adds the flags that make a command use a remote broker. OFFSTAGE_URL alone does not select a
// remote broker, because "offstage env" sets it for the local broker too.
func (a *app) alsoRemote(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&a.url, "url", "", "use the broker at this `URL`, with the token in $OFFSTAGE_TOKEN")
	cmd.Flags().StringVar(&a.tokenFile, "token-file", "", "read the token for --url from `FILE`")
	return cmd
}

// broker returns the options for connecting to the broker that the command's flags select.
func (a *app) broker(cmd *cobra.Command) (o client.Options, err error) {
	o = client.Options{Pipe: a.pipe, URL: a.url, Name: cmd.CommandPath(), Warnings: os.Stderr}
	switch {
	case a.url == "" && cmd.Flags().Changed("url"):
		err = errors.New("--url is empty")
	case a.url == "" && a.tokenFile != "":
		err = errors.New("--token-file needs --url")
	case a.url == "":
	case a.pipe != "":
		err = errors.New("--url cannot go with --pipe")
	case a.tokenFile != "":
		o.Token, err = home.ReadToken(a.tokenFile)
	default:
		if o.Token = strings.TrimSpace(os.Getenv("OFFSTAGE_TOKEN")); o.Token == "" {
			err = errors.New("--url needs the broker's token, in OFFSTAGE_TOKEN or by --token-file")
		}
	}
	return o, err
}
