package cli

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/pflag"

	"github.com/offstage-dev/offstage/protocol"
)

// waylandFlags are the flags that ask for a Wayland desktop.
type waylandFlags struct {
	wanted bool
	scale  float64
}

func (f *waylandFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.wanted, "wayland", false, "take a Wayland desktop (sway, with Xwayland) in place of an X one")
	flags.Float64Var(&f.scale, "scale", 0, "with --wayland, the screen's scale `FACTOR`, such as 2 or 1.5 (default 1)")
}

// addTo checks the flags and, if they ask for a Wayland desktop, adds it to the request.
func (f *waylandFlags) addTo(r *protocol.LeaseRequest, noDesktop bool, given func(flag string) bool) error {
	switch {
	case given("scale") && !f.wanted:
		return errors.New("--scale needs --wayland")
	case given("scale") && (f.scale == 0 || math.IsNaN(f.scale) || math.IsInf(f.scale, 0)): // a request cannot carry these
		return fmt.Errorf("--scale is %g; give a factor such as 2 or 1.5", f.scale)
	case f.wanted && noDesktop:
		return errors.New("--no-desktop cannot go with --wayland")
	case f.wanted:
		r.DesktopKind, r.Scale = protocol.Wayland, f.scale
	}
	return nil
}
