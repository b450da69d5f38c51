//go:build unix

package peer

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
)

const superuser User = "0"

func fromUID(uid uint32) User { return User(strconv.FormatUint(uint64(uid), 10)) }

func self() User { return fromUID(uint32(os.Geteuid())) }

func lookup(name string) (User, error) {
	if account, err := user.Lookup(name); err == nil {
		return User(account.Uid), nil
	}
	uid, err := strconv.ParseUint(name, 10, 32)
	if err != nil {
		return "", fmt.Errorf("there is no user %q; for a user who is not in /etc/passwd, give the number that `id -u` prints", name)
	}
	return fromUID(uint32(uid)), nil
}

// nameOf returns a name that lookup accepts.
func nameOf(u User) string {
	if account, err := user.LookupId(string(u)); err == nil {
		return account.Username
	}
	return string(u)
}
