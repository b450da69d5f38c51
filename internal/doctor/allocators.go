package doctor

import (
	"context"
	"fmt"

	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/config"
)

const browsers = "--browser and --profile"

// checkAllocator checks what the chosen allocator needs. Somebody who chose none may want no browser.
func (e *exam) checkAllocator(_ context.Context, s config.Settings) {
	switch s.Allocator {
	case config.Local, "": // it is empty if the settings are faulty
		e.checkLocal(s)
	}
}

func (e *exam) checkLocal(s config.Settings) {
	path, err := chromium.Find(s.BrowserPath)
	if err == nil && chromium.IsSnap(path) {
		err = fmt.Errorf("%s: %s", path, chromium.SnapAdvice)
	}
	e.want("browser", browsers, path, err)
}
