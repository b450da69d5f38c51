package port_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/offstage-dev/offstage/internal/system/port"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

const probedPort = "OFFSTAGE_TEST_PROBED_PORT"

// Only a process's first child is at stake, so each round runs in a new copy of the test binary.
func TestMain(m *testing.M) {
	if number, err := strconv.Atoi(os.Getenv(probedPort)); err == nil {
		if err := probeWhileAChildStarts(number); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	rig.Main(m)
}

func probeWhileAChildStarts(number int) error {
	ended := make(chan error, 1)
	go func() { ended <- exec.Command("true").Run() }()
	for {
		if free, err := port.Free(number); err != nil {
			return err
		} else if !free {
			return fmt.Errorf("port %d seems to be in use", number)
		}
		select {
		case err := <-ended:
			return err
		default:
		}
	}
}

func TestAFreePortIsFreeWhileTheFirstChildStarts(t *testing.T) {
	r := rig.New(t)
	r.Setenv(probedPort, strconv.Itoa(r.FirstPort))
	for range 20 {
		r.Must(os.Args[0])
	}
}
