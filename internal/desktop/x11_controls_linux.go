package desktop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

func (k *x11Kind) Controls(ctx context.Context, name string) (drive.Controls, error) {
	s, err := k.running(name)
	if err != nil {
		return nil, err
	}
	env, err := control.Ask[map[string]string](ctx, s, "Desktop1.Env", control.None{})
	if control.UnknownMethod(err) {
		env, err = envOfVNC(s.ID.PID)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot take over desktop %s: %w", name, err)
	}
	return drive.X11Controls(ctx, env)
}

// envOfVNC finds the display and cookie of a shim from an older release, which has no Env method. That shim gave both
// to the x11vnc through which the person is watching.
func envOfVNC(shim int) (map[string]string, error) {
	children, _ := proc.Children(shim)
	for _, pid := range children {
		args := proc.Args(pid)
		display := slices.Index(args, "-display") + 1
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		for variable := range strings.SplitSeq(string(environ), "\x00") {
			if file, ok := strings.CutPrefix(variable, "XAUTHORITY="); ok && display > 0 && display < len(args) {
				return map[string]string{"DISPLAY": args[display], "XAUTHORITY": file}, nil
			}
		}
	}
	return nil, errors.New("its x11vnc has ended; open the viewer again")
}
