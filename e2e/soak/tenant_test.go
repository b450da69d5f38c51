//go:build linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jezek/xgb"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/desktop/wayland"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func init() { rig.Fixtures["tenant"] = tenant }

// tenant is the command of every run. It locks a file for each resource that it was lent, and leaves a daemon that
// shares those locks. So the kernel, rather than the broker, detects whether two live trees ever shared a resource.
func tenant(args []string) error {
	claims, profile := args[0], args[1]
	ports := strings.Fields(os.Getenv("OFFSTAGE_LEASE_PORTS"))
	lent := []string{"lease " + os.Getenv("OFFSTAGE_LEASE"), "display " + os.Getenv("DISPLAY"), "profile " + profile, "cdp " + os.Getenv("OFFSTAGE_CDP_ADDR")}
	if socket := os.Getenv("WAYLAND_DISPLAY"); socket != "" {
		// Another sway may take the X display of one that has died, and only its cookie keeps this lease out.
		lent[1] = "compositor " + url.PathEscape(socket)
		if err := os.WriteFile(filepath.Join(claims, "display "+os.Getenv("DISPLAY")), nil, 0o600); err != nil {
			return err
		}
	}
	lent = append(lent, "marionette "+os.Getenv("OFFSTAGE_MARIONETTE_PORT"))
	if slot := os.Getenv("OFFSTAGE_SLOT"); slot != "0" {
		lent = append(lent, "slot "+slot)
	}
	for _, port := range ports {
		lent = append(lent, "port "+port)
	}
	daemon := exec.Command("sleep", "600")
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	for _, thing := range lent {
		if strings.HasSuffix(thing, " ") {
			continue
		}
		flags := os.O_CREATE
		if strings.HasPrefix(thing, "lease") {
			flags |= os.O_EXCL // an id is never used again
		}
		file, err := os.OpenFile(filepath.Join(claims, thing), flags, 0o600)
		if err == nil {
			err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		}
		if err != nil {
			return shared(claims, thing, err)
		}
		daemon.ExtraFiles = append(daemon.ExtraFiles, file)
	}
	for _, port := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			return shared(claims, "port "+port, err)
		}
		defer listener.Close()
	}
	if err := daemon.Start(); err != nil {
		return err
	}
	fmt.Println(os.Getpid())
	return use()
}

func shared(claims, thing string, cause error) error {
	note := fmt.Sprintf("lease %s was lent %s: %v", os.Getenv("OFFSTAGE_LEASE"), thing, cause)
	return errors.Join(cause, os.WriteFile(filepath.Join(claims, fmt.Sprint("SHARED ", os.Getpid())), []byte(note), 0o600))
}

// use uses the lease's resources. It may fail, because X servers and browsers are being killed and frozen.
func use() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if url := os.Getenv("OFFSTAGE_CDP_URL"); url != "" {
		if err := devtools.With(ctx, url, (*devtools.Conn).Check); err != nil {
			return err
		}
	}
	if url := os.Getenv("OFFSTAGE_BIDI_WS"); url != "" {
		if _, err := rig.DialBiDi(ctx, url, nil); err != nil { // it leaves without ending its session
			return err
		}
	}
	if socket := os.Getenv("WAYLAND_DISPLAY"); socket != "" {
		if _, err := wayland.Picture(ctx, socket); err != nil || rand.IntN(4) > 0 { // Xwayland takes long to start
			return err
		}
	}
	if os.Getenv("DISPLAY") != "" {
		connected := make(chan error, 2)
		go func() { _, err := xgb.NewConn(); connected <- err }()
		defer context.AfterFunc(ctx, func() { connected <- errors.New("the X server does not answer") })()
		if err := <-connected; err != nil {
			return err
		}
	}
	time.Sleep(rand.N(200 * time.Millisecond))
	return nil
}
