package cli

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/protocol"
)

func (a *app) envCommand() *cobra.Command {
	var pdpp bool
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the variables that lead to the HTTP API",
		Example: `  eval "$(offstage env)"
  curl -H "Authorization: Bearer $OFFSTAGE_TOKEN" "$OFFSTAGE_URL/v1/status"`,
		Args: cobra.NoArgs,
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			var site protocol.HTTP
			if err := c.Call(cmd.Context(), "http", nil, &site); err != nil {
				return err
			}
			if pdpp {
				return exportPDPP(site)
			}
			export("OFFSTAGE_URL", cmp.Or(site.PublicURL, site.URL))
			export("OFFSTAGE_TOKEN", site.Token)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&pdpp, "pdpp", false, "print those that make PDPP's runtime get its browsers from this broker")
	return cmd
}

func exportPDPP(site protocol.HTTP) error {
	if at, err := netip.ParseAddrPort(strings.TrimPrefix(site.URL, "http://")); err == nil && !at.Addr().IsLoopback() {
		return fmt.Errorf("PDPP is served on loopback only, and this broker listens at %s; give --http 127.0.0.1 or 0.0.0.0 as its host", at)
	}
	export("PDPP_BROWSER_SURFACE_MODE", "host")
	export("PDPP_BROWSER_SURFACE_HOST_ENDPOINT", site.URL)
	export("PDPP_BROWSER_SURFACE_HOST_TOKEN", site.Token)
	return nil
}

// export prints a shell export statement. It quotes the value only if necessary.
func export(name, value string) {
	const plain = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.:/"
	if strings.Trim(value, plain) != "" {
		value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	fmt.Printf("export %s=%s\n", name, value)
}
