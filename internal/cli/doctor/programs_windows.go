package doctor

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/config"
)

// checkPrograms checks the logon session. It does not create a trial desktop, because every desktop
// permanently uses resources in the Desktop Window Manager (DWM).
func (e *checker) checkPrograms(config.Settings) {
	var session uint32
	err := windows.ProcessIdToSessionId(uint32(os.Getpid()), &session)
	if err == nil && session == 0 {
		err = errors.New("this is the session of services and SSH, where a broker's desktops are of no use to programs that you start after logging on")
	}
	e.want("desktops", "programs in your own session", fmt.Sprint("in session ", session), err)
}

func (*checker) checkOwnPrograms() {}

// checkInheritance reports nothing, because only Linux shows what restricts another process.
func (*checker) checkInheritance(int, string) {}
