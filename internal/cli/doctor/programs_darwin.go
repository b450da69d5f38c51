package doctor

import "github.com/offstage-dev/offstage/internal/config"

func (e *checker) checkPrograms(config.Settings) {
	e.print("missing", "desktops", "macOS has no private desktops; use --no-desktop, and --headless for a browser")
}

func (*checker) checkOwnPrograms() {}

// checkInheritance reports nothing, because only Linux shows what restricts another process.
func (*checker) checkInheritance(int, string) {}
