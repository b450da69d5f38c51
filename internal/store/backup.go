package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/offstage-dev/offstage/internal/lease"
)

// backupSlack is how many bytes may be appended to the backup, beyond twice its first size, before it is rewritten.
const backupSlack = 256 << 10

// contents is everything that a database holds except its history of stops, or one commit's changes to that.
// In changes, a nil value deletes.
type contents struct {
	Leases   map[lease.ID]*lease.Record               `json:"leases,omitempty"`
	Surfaces map[lease.SurfaceID]*lease.SurfaceRecord `json:"surfaces,omitempty"`
	Counters map[string]int64                         `json:"counters,omitempty"`
	Bars     map[int64]*string                        `json:"bars,omitempty"`
	Users    map[string]*lease.User                   `json:"users,omitempty"`
	Ports    map[int]lease.StablePort                 `json:"ports,omitempty"`
}

func changesOf(writes []lease.Write) contents {
	c := contents{
		map[lease.ID]*lease.Record{}, map[lease.SurfaceID]*lease.SurfaceRecord{}, map[string]int64{}, map[int64]*string{}, map[string]*lease.User{},
		map[int]lease.StablePort{},
	}
	for _, write := range writes {
		switch w := write.(type) {
		case lease.PutLease:
			c.Leases[w.Lease.ID] = &w.Lease
		case lease.DropLease:
			c.Leases[w.Lease] = nil
		case lease.PutSurface:
			c.Surfaces[w.Surface.ID] = &w.Surface
		case lease.DropSurface:
			c.Surfaces[w.Surface.ID] = nil
		case lease.Bar:
			c.Bars[w.Number] = &w.Name
		case lease.DropBar:
			c.Bars[w.Number] = nil
		case lease.PutUser:
			c.Users[w.User.Name] = &w.User
		case lease.DropUser:
			c.Users[w.Name] = nil
		case lease.StablePort:
			c.Ports[w.Port] = w
		case lease.SetCounter:
			c.Counters[w.Name] = w.Value
		}
	}
	return c
}

func contentsOf(stored lease.Stored) contents {
	c := changesOf(nil)
	for _, l := range stored.Leases {
		c.Leases[l.ID] = &l
	}
	for _, s := range stored.Surfaces {
		c.Surfaces[s.ID] = &s
	}
	for _, bar := range stored.Bars {
		c.Bars[bar.Number] = &bar.Name
	}
	for _, u := range stored.Users {
		c.Users[u.Name] = &u
	}
	for _, p := range stored.Ports {
		c.Ports[p.Port] = p
	}
	maps.Copy(c.Counters, stored.Counters)
	return c
}

func (c contents) apply(changes contents) {
	merge(c.Leases, changes.Leases)
	merge(c.Surfaces, changes.Surfaces)
	merge(c.Users, changes.Users)
	merge(c.Bars, changes.Bars)
	maps.Copy(c.Ports, changes.Ports)
	maps.Copy(c.Counters, changes.Counters)
}

func merge[K comparable, V any](into, changes map[K]*V) {
	for key, value := range changes {
		if into[key] = value; value == nil {
			delete(into, key)
		}
	}
}

// writes returns the writes that fill an empty database with c.
func (c contents) writes() (writes []lease.Write) {
	for _, l := range c.Leases {
		writes = append(writes, lease.PutLease{Lease: *l})
	}
	for _, s := range c.Surfaces {
		writes = append(writes, lease.PutSurface{Surface: *s})
	}
	for number, name := range c.Bars {
		writes = append(writes, lease.Bar{Number: number, Name: *name})
	}
	for _, u := range c.Users {
		writes = append(writes, lease.PutUser{User: *u})
	}
	for _, p := range c.Ports {
		writes = append(writes, p)
	}
	for name, value := range c.Counters {
		writes = append(writes, lease.SetCounter{Name: name, Value: value})
	}
	return writes
}

// backup is a second copy of a database's contents, in a file with one JSON object on each line.
// The first line has the contents at some moment, and each later line has one commit's changes.
type backup struct {
	path string
	file *os.File // nil if the next write must begin a new file
	room int      // how many more bytes may be appended
}

// readBackup returns false if the file is missing or damaged. It ignores a last line that a crash cut short.
func readBackup(path string) (contents, bool) {
	text, _ := os.ReadFile(path)
	all := changesOf(nil)
	lines := bytes.Split(text, []byte("\n"))
	for _, line := range lines[:len(lines)-1] {
		var changes contents
		if json.Unmarshal(line, &changes) != nil {
			return changesOf(nil), false
		}
		all.apply(changes)
	}
	if len(lines) < 2 || checkRecords(slices.Collect(maps.Values(all.Leases))) != nil {
		return changesOf(nil), false
	}
	return all, true
}

// record appends a commit's changes to the backup. The all argument is the full contents, including those
// changes. If record fails, it removes the backup, because an outdated backup would bring back leases that have
// ended.
func (b *backup) record(changes, all contents) {
	if b.file != nil && b.room > 0 {
		line, err := json.Marshal(changes)
		if err == nil {
			_, err = b.file.Write(append(line, '\n'))
		}
		if b.room -= len(line); err == nil {
			return
		}
	}
	if b.rewrite(all) != nil {
		_ = os.Remove(b.path)
	}
}

func (b *backup) rewrite(all contents) error {
	b.close()
	line, err := json.Marshal(all)
	if err != nil {
		return err
	}
	draft := b.path + ".new"
	if err = os.WriteFile(draft, append(line, '\n'), 0o600); err == nil {
		err = os.Rename(draft, b.path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	b.room = len(line) + backupSlack
	b.file, err = os.OpenFile(b.path, os.O_WRONLY|os.O_APPEND, 0)
	return err
}

// isInPlace reports whether the open file is still the one at the backup's path.
func (b *backup) isInPlace() bool {
	open, _ := b.file.Stat()
	now, err := os.Stat(b.path)
	return err == nil && os.SameFile(open, now)
}

func (b *backup) close() {
	_ = b.file.Close()
	b.file = nil
}
