package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// openTimeout is how long openLink waits to see whether the opening program fails. A program that runs for
// longer is assumed to be the browser itself.
const openTimeout = 2 * time.Second

// openLink shows a link in the user's own browser.
func openLink(link string) error {
	var cmd *exec.Cmd
	switch browser := os.Getenv("BROWSER"); {
	case browser != "":
		cmd = exec.Command(browser, link)
	case runtime.GOOS == "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", link)
	case runtime.GOOS == "darwin":
		cmd = exec.Command("open", link)
	case os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "":
		return errors.New("neither DISPLAY nor WAYLAND_DISPLAY is set")
	default:
		cmd = exec.Command("xdg-open", link)
	}
	if err := proc.StartDetached(cmd); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		if err != nil {
			return fmt.Errorf("%s failed: %w", cmd.Args[0], err)
		}
	case <-time.After(openTimeout):
	}
	return nil
}
