package doctor

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/config"
)

// checkPrograms makes no desktop to try it, as even that one would cost DWM for good.
func (e *exam) checkPrograms(config.Settings) {
	var session uint32
	err := windows.ProcessIdToSessionId(uint32(os.Getpid()), &session)
	if err == nil && session == 0 {
		err = errors.New("this is the session of services and SSH, where a broker's desktops are of no use to programs that you start after logging on")
	}
	e.want("desktops", "programs in your own session", fmt.Sprint("in session ", session), err)
}
