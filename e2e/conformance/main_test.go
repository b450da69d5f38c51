//go:build !darwin

// Package conformance checks the built offstaged against tbbroker's contract. It uses only what a tbbroker client could
// use, and runs unchanged on every system that has desktops.
package conformance

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

const ok = `{"ok":true}`

// newRig returns a rig whose desktops have a unique prefix, because on Windows all desktops share one namespace.
func newRig(t *testing.T) *rig.Rig {
	t.Helper()
	t.Parallel()
	r := rig.New(t)
	r.Setenv("OFFSTAGE_PREFIX", "t"+rand.Text()[:8]+"-")
	return r
}

// serve starts a broker, and connects to it.
func serve(t *testing.T, flags ...any) (*rig.Rig, *rig.Conn) {
	t.Helper()
	r := newRig(t)
	r.Broker(flags...)
	return r, r.Dial()
}

func desktop(r *rig.Rig, slot int) string { return fmt.Sprint(r.Getenv("OFFSTAGE_PREFIX"), slot) }

// accepted decodes a reply, and fails the test if it is a refusal.
func accepted[T any](t *testing.T, reply string) T {
	t.Helper()
	if !rig.Decode[struct{ OK bool }](t, reply).OK {
		t.Fatalf("want a success, got %s", reply)
	}
	return rig.Decode[T](t, reply)
}

// refused checks a refusal's code and format. If id is empty, the reply must have no id.
func refused(t *testing.T, reply, id string, code protocol.Code) {
	t.Helper()
	if id != "" {
		id = `"id":` + id + ","
	}
	head := fmt.Sprintf(`{%s"ok":false,"error":"%s","message":"`, id, code)
	if !strings.HasPrefix(reply, head) || rig.Decode[protocol.Error](t, reply).Message == "" {
		t.Fatalf("want %s…\"}, got %s", head, reply)
	}
}

// lease takes a lease. The fields parameter is added to the request, and must be empty or begin with a comma.
func lease(t *testing.T, c *rig.Conn, fields string) protocol.Grant {
	t.Helper()
	return accepted[protocol.Grant](t, c.Askf(`{"op":"lease"%s}`, fields))
}

func status(t *testing.T, c *rig.Conn) protocol.Status {
	t.Helper()
	return accepted[protocol.Status](t, c.Askf(`{"op":"status"}`))
}

func hold(t *testing.T, c *rig.Conn, lease int64, pid int) {
	t.Helper()
	rig.Equal(t, "the reply to hold", c.Askf(`{"op":"hold","lease":%d,"pid":%d}`, lease, pid), ok)
}

func release(t *testing.T, c *rig.Conn, lease int64) {
	t.Helper()
	rig.Equal(t, "the reply to release", c.Askf(`{"op":"release","lease":%d}`, lease), ok)
}

// beginsWith checks an object's first fields and their order. Any later fields are offstage's additions.
func beginsWith(t *testing.T, object []byte, want ...string) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(string(object)))
	_, err := decoder.Token()
	rig.Check(t, err)
	var names []string
	for decoder.More() {
		name, err := decoder.Token()
		rig.Check(t, err)
		rig.Check(t, decoder.Decode(new(json.RawMessage)))
		names = append(names, fmt.Sprint(name))
	}
	if len(names) < len(want) || !slices.Equal(names[:len(want)], want) {
		t.Fatalf("want fields %q first, got %s", want, object)
	}
}
