package xvfb_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestAPooledServerIsUsedOnlyIfItMakesNoDifference(t *testing.T) {
	const dedicated = "a dedicated server"
	choose := func(o xvfb.DedicatedOptions) string {
		if screen, dpi, ok := o.PooledScreen(); ok && dpi != 0 {
			return fmt.Sprint(screen, " at ", dpi)
		} else if ok {
			return screen
		}
		return dedicated
	}
	for args, want := range map[string]string{
		"":                                     "",
		"-nolisten tcp -noreset +render":       "",
		"-screen 0 800x600x16 +extension GLX":  "800x600x16",
		"-screen 0 640x480 -screen 0 1024x768": "1024x768",
		"-screen 1 800x600x24":                 dedicated,
		"-screen 0 800x600x32":                 dedicated,
		"-screen 0 800x600 -dpi 192":           "800x600 at 192",
		"-dpi 96 -dpi 144":                     " at 144",
		"-dpi 5":                               dedicated,
		"-dpi 96.5":                            dedicated,
		"+extension GLXX":                      dedicated,
	} {
		rig.Equal(t, "the choice for "+args, choose(xvfb.DedicatedOptions{Args: strings.Fields(args), Number: 99}), want)
	}
	for _, o := range []xvfb.DedicatedOptions{{ListenTCP: true}, {Number: 99, Exact: true}, {Number: 2001}, {AuthFile: "cookies"}} {
		rig.Equal(t, fmt.Sprintf("the choice for %+v", o), choose(o), dedicated)
	}
}
