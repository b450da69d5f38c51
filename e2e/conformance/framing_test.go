//go:build !darwin

package conformance

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestAnIDComesBackExactlyAsWritten(t *testing.T) {
	_, c := serve(t)
	for _, id := range []string{
		`1`, `-1.50`, `1e3`, `123456789012345678901234567890`, `"a"`, `"é\u00e9 <&>"`, `""`,
		`null`, `true`, `{"b": [1, 2],  "a":{}}`, `[ ]`,
	} {
		if reply := c.Askf(`{"id":%s,"op":"hello"}`, id); !strings.HasPrefix(reply, `{"id":`+id+`,"ok":true,`) {
			t.Errorf("id %s came back in %s", id, reply)
		}
		refused(t, c.Askf(`{"op":"nope", "id": %s }`, id), id, protocol.UnknownOp)
	}
	rig.Match(t, c.Askf(`{"op":"hello"}`), `^\{"ok":true,.*\}$`)
}

func TestBadRequestsLeaveTheConnectionAndItsLeases(t *testing.T) {
	_, c := serve(t)
	lease(t, c, "")
	for _, line := range []string{
		`hello`, `[]`, `[{"op":"hello"}]`, `"hello"`, `7`, `null`, `{`, `{"op":"hello"`, `{'op':'hello'}`, "\t", "\x00",
		"\ufeff" + `{"op":"hello"}`, `{"op":"hello"} x`, `{"op":"hello"}{"op":"hello"}`, `{}`, strings.Repeat("[", 60000),
	} {
		refused(t, c.Askf("%s", line), "", protocol.BadRequest)
	}
	for _, fields := range []string{
		``, `,"op":""`, `,"op":7`, `,"op":null`, `,"op":["hello"]`, `,"OP":"hello"`,
		`,"op":"release"`, `,"op":"release","lease":"1"`, `,"op":"release","lease":null`, `,"op":"release","Lease":1`,
		`,"op":"hold"`, `,"op":"hold","lease":1`, `,"op":"hold","pid":1`, `,"op":"hold","lease":1,"pid":"1"`,
		`,"op":"hold","lease":99`,
	} {
		refused(t, c.Askf(`{"id":5%s}`, fields), "5", protocol.BadRequest)
	}
	for _, op := range []string{"Hello", "hello ", "renew-all"} {
		refused(t, c.Askf(`{"id":6,"op":%q}`, op), "6", protocol.UnknownOp)
	}
	rig.Equal(t, "the leases", len(status(t, c).Leases), 1)
}

func TestLenientReading(t *testing.T) {
	_, c := serve(t)
	for _, line := range []string{
		"\n\r\n   \n  \r\n" + `{"id":1,"op":"hello"}`, // blank lines get no reply
		`{"id":1,"op":"hello"}` + "\r",
		` { "id" : 1 , "op" : "hello" } `,
		`{"id":1,"op":"hello","unknown":{"op":"stop"}}`,
		`{"id":0,"op":"stop","op":"hello","id":1}`,
		`{"id":1,"\u006fp":"h\u0065llo"}`,
	} {
		rig.Match(t, c.Askf("%s", line), `^\{"id":1,"ok":true,"protocol":1,.*\}$`)
	}
}

func TestTextSurvives(t *testing.T) {
	_, c := serve(t)
	lease(t, c, `,"tag":"日本語 \"q\" \\ \n\u00e9\ud83d\ude00"`)
	lease(t, c, ",\"tag\":\"a\xffb\"")
	line := c.Askf(`{"op":"status"}`)
	leases := accepted[protocol.Status](t, line).Leases
	rig.Equal(t, "the tags", []string{leases[0].Tag, leases[1].Tag}, []string{"日本語 \"q\" \\ \né😀", "a\ufffdb"})
	rig.Match(t, line, "日本語") // not escaped
}

func TestRequestsAreAnsweredInOrderHoweverTheyAreWritten(t *testing.T) {
	_, c := serve(t)
	ops := []string{"lease", "hello", "nope", "status", "lease", "hello"}
	var batch strings.Builder
	for id, op := range ops {
		fmt.Fprintf(&batch, `{"id":%d,"op":%q}`+"\n", id, op)
	}
	for _, size := range []int{batch.Len(), 1} {
		go func() {
			for text := batch.String(); text != ""; text = text[size:] {
				_, _ = io.WriteString(c, text[:size]) // a failure shows as a missing reply
			}
		}()
		for id := range ops {
			rig.Match(t, c.Receive(), fmt.Sprintf(`^\{"id":%d,`, id))
		}
	}
}

func TestAnUnfinishedLineIsDropped(t *testing.T) {
	r, c := serve(t)
	lease(t, c, "")
	_, err := io.WriteString(c, `{"op":"stop"}`)
	rig.Check(t, err)
	rig.Check(t, c.Close())
	r.AwaitLeases(0)
	rig.Equal(t, "the next lease", lease(t, r.Dial(), "").Lease, 2)
}

func TestTheSizeLimit(t *testing.T) {
	r, c := serve(t)
	bystander := r.Dial()
	kept := lease(t, bystander, "")
	lease(t, c, "")
	padded := func(size int) string {
		const head, foot = `{"id":1,"op":"hello","pad":"`, `"}`
		return head + strings.Repeat("x", size-len(head)-len(foot)) + foot
	}
	rig.Match(t, c.Askf("%s", padded(65536)), `^\{"id":1,"ok":true`)

	go func() { _, _ = io.WriteString(c, padded(69632)) }() // the broker must refuse this without waiting for a line feed
	refused(t, c.Receive(), "", protocol.TooLong)
	rig.Equal(t, "what follows too-long", c.Rest(), "")
	rig.Equal(t, "the lease that is left", r.AwaitLeases(1)[0].Lease, kept.Lease)
	release(t, bystander, kept.Lease)
}

func TestAClientThatDoesNotReadIsCutOffAndHoldsUpNobody(t *testing.T) {
	if testing.Short() {
		t.Skip("takes five seconds")
	}
	r, deaf := serve(t)
	other := r.Dial()
	lease(t, deaf, "")
	began := time.Now()
	go func() {
		request := fmt.Sprintf(`{"op":"hello","id":%q}`+"\n", strings.Repeat("x", 60000))
		for err := error(nil); err == nil; {
			_, err = io.WriteString(deaf, request)
		}
	}()
	answers := 0
	rig.Await(t, "the client to be cut off", func() bool { answers++; return len(status(t, other).Leases) == 0 })
	if took := time.Since(began); took < 5*time.Second {
		t.Errorf("it was cut off after only %s", took)
	}
	if answers < 15 { // about a hundred are normal; a blocked broker would give only the first few
		t.Errorf("another client had only %d answers meanwhile", answers)
	}
	deaf.Rest()
}
