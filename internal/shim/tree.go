package shim

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// KeepDaemonsArg follows the mark among the arguments of a shim whose command has --keep-daemons.
const KeepDaemonsArg = "keep-daemons"

// folderMark is the prefix of the variable that serves as the mark of a detached command started by an older
// offstage. Such a command has no mark of its own.
const folderMark = "OFFSTAGE_DIR="

// Tree holds the information needed to find a command's processes after its shims have been killed.
type Tree struct {
	Mark        string
	Session     int
	KeepDaemons bool
}

// EndStrays ends the tree's remaining processes and returns how many there were. The shims parameter lists the
// tree's shims, which have exited, and folder is the lease's folder. Set late if the shims may have exited long
// ago.
func (t Tree) EndStrays(ctx context.Context, shims []proc.ID, folder string, late bool, exempt proc.Exempt) int {
	if _, err := os.Stat(receipt(folder, t.Mark)); err == nil || len(shims) == 0 {
		return 0
	}
	return proc.Strays{
		Since: shims[0], Mark: t.Mark, SharedMark: strings.HasPrefix(t.Mark, folderMark), Session: t.Session,
		// A guard shim leads its own session, but after enough time another session may reuse the id.
		OwnSession:  !late && slices.ContainsFunc(shims, func(id proc.ID) bool { return id.PID == t.Session }),
		KeepDaemons: t.KeepDaemons, Exempt: exempt,
	}.End(ctx)
}

// LeaveReceipt writes a file to record that a shim has finished with its tree, so that the processes which it
// deliberately left running are not mistaken for strays.
func LeaveReceipt(folder, mark string) {
	if path := receipt(folder, mark); os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, nil, 0o600) // if this fails, daemons are still spared
	}
}

func receipt(folder, mark string) string {
	name, _, _ := strings.Cut(mark, "=")
	return filepath.Join(home.MetadataDir(folder), name+".finished")
}
