package pdpp

import (
	"errors"
	"fmt"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/protocol"
)

func TestAFailedStartsCodeDependsOnItsCauseAndNotOnItsMessage(t *testing.T) {
	for cause, want := range map[error]string{
		profile.ErrInUse:      "409 browser_profile_in_use",
		browser.ErrNoDesktop:  "502 browser_display_unavailable",
		chromium.ErrNoSandbox: "502 browser_sandbox_unavailable",
		browser.ErrLate:       "503 surface_start_timeout",
	} {
		check := func(message string, cause error, want string) {
			t.Helper()
			r := toRefusal(browser.WithCause(protocol.Errorf(protocol.StartFailed, "%s", message), cause), acquireRequest{})
			if got := fmt.Sprint(r.status, " ", r.Code); got != want || r.Message != message {
				t.Errorf("got %s with %q, want %s with %q", got, r.Message, want, message)
			}
		}
		check("some other wording", fmt.Errorf("wrapped: %w", cause), want)
		check(cause.Error(), errors.New(cause.Error()), "502 surface_start_failed")
	}
}
