//go:build !darwin

package conformance

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestHello(t *testing.T) {
	r, c := serve(t)
	reply := c.Askf(`{"id":1,"op":"hello"}`)
	beginsWith(t, []byte(reply), "id", "ok", "protocol", "version", "pid", "client")
	hello := accepted[protocol.Hello](t, reply)
	rig.Equal(t, "protocol, pid and client", []int{hello.Protocol, hello.PID, hello.Client}, []int{1, r.Status().Broker.PID, os.Getpid()})
	rig.Match(t, hello.Version, `.`)
}

func TestHelloNamesTheConnection(t *testing.T) {
	_, c := serve(t)
	for _, step := range []struct{ fields, want string }{
		{``, ""},
		{`,"client":"tbbuild"`, "tbbuild"},
		{``, "tbbuild"},
		{`,"client":null`, "tbbuild"},
		{`,"client":{}`, "tbbuild"},
		{`,"client":["x"]`, "tbbuild"},
		{`,"client":7`, ""},
		{`,"client":"again"`, "again"},
		{`,"client":true`, ""},
	} {
		accepted[protocol.Hello](t, c.Askf(`{"op":"hello"%s}`, step.fields))
		connections := status(t, c).Connections
		rig.Equal(t, "the name after hello"+step.fields, connections[len(connections)-1].Client, step.want)
	}
}

func TestConnectionsAreListedOldestFirst(t *testing.T) {
	r, first := serve(t)
	first.Askf(`{"op":"hello","client":"first"}`)
	second, third := r.Dial(), r.Dial()
	second.Askf(`{"op":"hello","client":"second"}`)
	third.Askf(`{"op":"hello","client":"third"}`)
	rig.Check(t, second.Close())

	var list []protocol.Connection
	rig.Await(t, "the closed connections to go", func() bool { list = status(t, third).Connections; return len(list) == 2 })
	rig.Equal(t, "the connections", list, []protocol.Connection{
		{Connection: list[0].Connection, PID: os.Getpid(), Client: "first"},
		{Connection: list[1].Connection, PID: os.Getpid(), Client: "third"},
	})
	if list[0].Connection < 1 || list[1].Connection <= list[0].Connection {
		t.Errorf("the ids do not count up from 1: %v", list)
	}
}

func TestAnIdleStatusHasEmptyListsNotNulls(t *testing.T) {
	_, c := serve(t, "--ports", "none", "--log", "none")
	line := c.Askf(`{"op":"status"}`)
	rig.Match(t, line, `"ports":"","started":"[^"]+","log":""`)
	rig.Match(t, line, `"slots":\[\],"leases":\[\],"waiting":0`)
}

func TestStatusFieldsAndTheirOrder(t *testing.T) {
	r, c := serve(t, "--max", 5)
	holder := r.Start("fixture", "linger")
	lease(t, c, `,"tag":"first","port":true`)
	lease(t, c, "")
	hold(t, c, 1, holder.PID)

	line := c.Askf(`{"id":"s","op":"status"}`)
	beginsWith(t, []byte(line), "id", "ok", "broker", "connections", "slots", "leases", "waiting")
	raw := rig.Decode[struct {
		Broker                     json.RawMessage
		Connections, Slots, Leases []json.RawMessage
	}](t, line)
	beginsWith(t, raw.Broker, "pid", "protocol", "version", "pipe", "prefix", "max", "ports", "started", "log")
	beginsWith(t, raw.Connections[0], "connection", "pid", "client")
	beginsWith(t, raw.Slots[0], "slot", "desktop", "state", "lease", "windows")
	beginsWith(t, raw.Leases[0], "lease", "slot", "desktop", "port", "tag", "client", "connected", "holds", "taken")
	rig.Match(t, string(raw.Leases[1]), `"port":0,"tag":"","client":\d+,"connected":true,"holds":\[\],`)

	s := accepted[protocol.Status](t, line)
	b, l := s.Broker, s.Leases[0]
	rig.Equal(t, "the broker", []any{b.Protocol, b.Pipe, b.Prefix, b.Max, b.Ports}, []any{1, r.Pipe, r.Getenv("OFFSTAGE_PREFIX"), 5, r.Ports()})
	rig.Equal(t, "the slots", s.Slots, []protocol.Slot{
		{Slot: 1, Desktop: desktop(r, 1), State: "leased", Lease: 1},
		{Slot: 2, Desktop: desktop(r, 2), State: "leased", Lease: 2},
	})
	rig.Equal(t, "the first lease",
		[]any{l.Lease, l.Slot, l.Desktop, l.Port, l.Tag, l.Client, l.Connected, l.Holds},
		[]any{int64(1), 1, desktop(r, 1), r.FirstPort, "first", os.Getpid(), true, []int{holder.PID}})
	for _, text := range []string{b.Started, l.Taken} {
		when, err := time.ParseInLocation("2006-01-02 15:04:05", text, time.Local)
		rig.Check(t, err)
		if time.Since(when).Abs() > 10*time.Minute {
			t.Errorf("%s is not the local time", text)
		}
	}
}

func TestLeasesAreListedOldestFirstAndSlotsByNumber(t *testing.T) {
	_, c := serve(t)
	lease(t, c, "")
	lease(t, c, "")
	release(t, c, 1)
	lease(t, c, "")
	s := status(t, c)
	var got []int64
	for _, l := range s.Leases {
		got = append(got, l.Lease)
	}
	for _, slot := range s.Slots {
		got = append(got, slot.Lease)
	}
	rig.Equal(t, "the leases, then the slots' leases", got, []int64{2, 3, 3, 2})
}
