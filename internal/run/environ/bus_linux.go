package environ

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/godbus/dbus/v5"

	"github.com/offstage-dev/offstage/internal/desktop/session"
)

// busTimeout prevents a hung bus from delaying the command indefinitely.
const busTimeout = 5 * time.Second

// PrepareSession makes the lease's private bus behave like one that the caller started. The bus existed before
// the lease, so it does not yet have the caller's variables to pass to the services that it starts, and its
// runtime folder may lack links to the caller's sockets. PrepareSession does nothing if the command has no
// private bus.
func (c Changes) PrepareSession(ctx context.Context) error {
	if dir := c.Set[session.RuntimeDir]; dir != "" {
		session.LinkShared(dir)
	}
	address := c.Set[session.Bus]
	if address == "" || address == session.NoBus {
		return nil
	}
	variables := map[string]string{}
	for _, variable := range c.Environ() {
		if name, value, _ := strings.Cut(variable, "="); name != "" && utf8.ValidString(variable) { // D-Bus carries only UTF-8
			variables[name] = value
		}
	}
	if err := updateActivation(ctx, address, variables); err != nil {
		return fmt.Errorf("cannot pass your variables to the desktop's session bus: %w", err)
	}
	return nil
}

func updateActivation(ctx context.Context, address string, variables map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, busTimeout)
	defer cancel()
	bus, err := dbus.Dial(address, dbus.WithContext(ctx))
	if err != nil {
		return err
	}
	defer bus.Close()
	if err := bus.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err != nil {
		return err
	}
	// The bus answers in order, so there is no need to wait for the reply to Hello.
	bus.BusObject().Go("org.freedesktop.DBus.Hello", 0, nil)
	return bus.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.UpdateActivationEnvironment", 0, variables).Err
}
