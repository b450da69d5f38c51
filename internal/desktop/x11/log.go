//go:build linux

package x11

import (
	"errors"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Log returns what the X server has printed since it was last started or reset.
func (d *Desktop) Log(query proc.OutputQuery, excerpt *proc.Excerpt) error {
	d.mu.Lock()
	server := d.server
	d.mu.Unlock()
	if server == nil {
		return errors.New("the desktop has no X server")
	}
	*excerpt = server.Output().Excerpt(query)
	return nil
}
