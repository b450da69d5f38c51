package wording

import (
	"fmt"

	"github.com/offstage-dev/offstage/protocol"
)

// Desktop is a desktop's name.
type Desktop string

func (d Desktop) String() string { return "desktop " + string(d) }

// Dirty announces that windows remain on a desktop.
func (d Desktop) Dirty() string { return d.String() + " is dirty: windows remain on it" }

// Free announces that a desktop is no longer dirty.
func (d Desktop) Free() string { return d.String() + " is free again" }

// Died announces that a desktop's server has exited.
func (d Desktop) Died(cause error) string { return fmt.Sprintf("%s has died: %v", d, cause) }

// Stopped announces that the broker has stopped a desktop.
func (d Desktop) Stopped(reason string) string { return fmt.Sprintf("%s is stopped: %s", d, reason) }

// NotPrepared reports that a desktop could not be created or scrubbed.
func (d Desktop) NotPrepared(err error) string {
	return fmt.Sprintf("%s could not be prepared: %v", d, err)
}

// NoSlot refuses a slot's number that is out of range.
func NoSlot(slot, limit int) *protocol.Error {
	return bad("there is no slot %d; they go from 1 to %d", slot, limit)
}

// NotDirty refuses to show a slot that is free or leased.
func NotDirty(slot int) *protocol.Error {
	return protocol.Errorf(protocol.NoLease, "slot %d is not dirty", slot)
}

// SlotLeased refuses to clear a slot that is in use.
func SlotLeased(slot int, holder Lease) *protocol.Error {
	return bad("slot %d is not dirty but belongs to %s; end that lease first", slot, holder)
}
