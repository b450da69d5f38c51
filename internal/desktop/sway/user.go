//go:build linux

package sway

import (
	"errors"
	"fmt"
	"os"
	accounts "os/user"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Distributions and systemd give none of these ids to a user, and a container's usual range includes them.
const firstUnusedID, lastUnusedID = 65520, 65530

// user says whom sway runs as. The zero value is this process's user.
//
// Sway refuses to run as root. For root it therefore gets an id that has no account, so that no other user's process
// can reach it, as those of "nobody" could. Where root cannot change its id, sway gets a user namespace instead.
type user struct {
	id        int
	namespace bool
}

// chooseUser is given sway's folder, on which it tries out the id.
func chooseUser(folder string) user {
	if os.Geteuid() != 0 {
		return user{}
	}
	id := firstUnusedID
	for id < lastUnusedID && hasAccount(id) {
		id++
	}
	return user{id: id, namespace: !canManageUsers() || os.Chown(folder, id, id) != nil}
}

// runsOurSways reports whether uid is one that chooseUser can choose.
func runsOurSways(uid int) bool {
	return uid == os.Geteuid() || os.Geteuid() == 0 && uid >= firstUnusedID && uid <= lastUnusedID
}

func hasAccount(id int) bool {
	_, err := accounts.LookupId(strconv.Itoa(id))
	return err == nil
}

// canManageUsers reports whether this process can start another user's process, use its files and end it.
func canManageUsers() bool {
	const needed = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_KILL
	var sets [2]unix.CapUserData
	return unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) == nil && sets[0].Effective&needed == needed
}

// other reports whether the system sees sway as another user than this process.
func (u user) other() bool { return u.id != 0 && !u.namespace }

// handOver lets the user reach its folder, and gives it the files.
func (u user) handOver(folder string, files ...string) (err error) {
	if !u.other() {
		return nil
	}
	for _, file := range files {
		err = errors.Join(err, os.Lchown(file, u.id, u.id))
	}
	return errors.Join(err, os.Chmod(filepath.Dir(folder), 0o711)) // each entry there is private to its owner
}

// explain adds the likely cause to the error with which sway could not be started.
func (u user) explain(err error) error {
	switch {
	case u.namespace:
		return fmt.Errorf("sway refuses to run as root, and root here can neither change its user id nor make a user namespace (%w); "+
			"run offstage as an ordinary user, or leave the container its default capabilities", err)
	case u.other():
		return fmt.Errorf("sway refuses to run as root, and cannot be started with user id %d (%w); "+
			"install it where every user can run it, or run offstage as an ordinary user", u.id, err)
	}
	return err
}
