package devtools

import (
	"context"
	"fmt"
	"time"
)

const localeTimeout = 10 * time.Second

// localeWarning returns a warning if the browser's pages format dates and numbers in another language than
// the given locale's. That happens when the browser has no translation for the language. Otherwise it returns "".
func localeWarning(ctx context.Context, endpoint, locale string) string {
	ctx, cancel := context.WithTimeout(ctx, localeTimeout)
	defer cancel()
	var reply struct{ Result struct{ Value string } }
	err := With(ctx, endpoint, func(c *Conn, ctx context.Context) error {
		tabs, err := c.Tabs(ctx)
		if err != nil || len(tabs) == 0 {
			return err
		}
		session, err := c.Attach(ctx, tabs[0].ID)
		if err != nil {
			return err
		}
		const otherLocale = `(used => new Intl.Locale(used).language === new Intl.Locale(%q).language ? "" : used)(Intl.NumberFormat().resolvedOptions().locale)`
		return c.CallIn(ctx, session, "Runtime.evaluate", Params{"expression": fmt.Sprintf(otherLocale, locale)}, &reply)
	})
	if err != nil || reply.Result.Value == "" {
		return ""
	}
	return fmt.Sprintf("the browser asks sites for %s, but formats dates and numbers as %s, because it has no translation for that language; "+
		"on Debian, install chromium-l10n", locale, reply.Result.Value)
}
