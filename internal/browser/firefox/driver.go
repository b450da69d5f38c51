package firefox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser"
)

// Driver is the [browser.Driver] for Firefox. It works through the agent, so it neither needs nor disturbs a holder's session.
type Driver struct{}

type description struct{ Version, Locale string }

// FinishStart records the browser's version.
func (Driver) FinishStart(ctx context.Context, s browser.Surface) (browser.Handle, error) {
	var d description
	err := call(ctx, s.Endpoint, "describe", nil, &d)
	s.Version = d.Version
	return s.Handle, err
}

// Warning reports a locale for which the browser has no language pack.
func (Driver) Warning(ctx context.Context, s browser.Surface) string {
	var d description
	language := func(tag string) string { return strings.Split(tag, "-")[0] }
	if s.Locale == "" || call(ctx, s.Endpoint, "describe", nil, &d) != nil || language(d.Locale) == language(s.Locale) {
		return ""
	}
	return fmt.Sprintf("Firefox has no language pack for %s, so dates and numbers follow %s; on Debian, install firefox-esr-l10n-%s",
		s.Locale, d.Locale, language(s.Locale))
}

// Check implements [browser.Driver].
func (Driver) Check(ctx context.Context, s browser.Surface) error {
	return call(ctx, s.Endpoint, "check", nil, nil)
}

// Reset implements [browser.Driver].
func (Driver) Reset(ctx context.Context, s browser.Surface, opts browser.ResetOptions) error {
	return withoutSession(ctx, s, "reset", opts, nil)
}

// Recover implements [browser.Driver].
func (Driver) Recover(ctx context.Context, s browser.Surface, opts browser.ResetOptions) (repairs []string, err error) {
	var tabs []struct{ Address, Done string }
	err = withoutSession(ctx, s, "recover", opts, &tabs)
	for _, tab := range tabs {
		repairs = append(repairs, fmt.Sprintf("tab %.200q did not answer, so %s", tab.Address, tab.Done))
	}
	return repairs, err
}

// withoutSession runs a command once the last holder's session has ended, so that its scripts reach no new tab.
func withoutSession(ctx context.Context, s browser.Surface, method string, opts browser.ResetOptions, result any) error {
	session, err := Open(ctx, s.Endpoint, Session)
	if err != nil {
		return err
	}
	defer session.Close()
	return call(ctx, s.Endpoint, method, map[string]bool{"layout": opts.Layout, "clipboard": opts.Clipboard}, result)
}

// SaveCookies stores the session cookies. Firefox writes the others as soon as they are set.
func (Driver) SaveCookies(ctx context.Context, s browser.Surface) error {
	return call(ctx, s.Endpoint, "saveCookies", nil, nil)
}

// ListTabs is not supported, because Firefox is never parked.
func (Driver) ListTabs(context.Context, browser.Surface) ([]string, error) {
	return nil, errors.ErrUnsupported
}

// OpenTabs is not supported, because Firefox is never parked.
func (Driver) OpenTabs(context.Context, browser.Surface, []string) error {
	return errors.ErrUnsupported
}

// Picture implements [browser.Driver].
func (Driver) Picture(ctx context.Context, s browser.Surface, width int) (picture []byte, err error) {
	err = call(ctx, s.Endpoint, "picture", map[string]int{"width": width}, &picture)
	return picture, err
}

// ExportState adds a running browser's cookies and recent localStorage to a copy of its files. The browser that next
// starts on the copy takes them.
func ExportState(ctx context.Context, endpoint, data string) error {
	return call(ctx, endpoint, "exportState", map[string]string{"path": filepath.Join(data, stateFile)}, nil)
}
