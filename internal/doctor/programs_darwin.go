package doctor

import "github.com/offstage-dev/offstage/internal/config"

func (e *exam) checkPrograms(config.Settings) {
	e.print("missing", "desktops", "macOS has no private desktops; use --no-desktop, and --headless for a browser")
}
