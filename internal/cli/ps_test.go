package cli

import (
	"testing"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

func TestAnAgeIsRightWhenClocksGoBack(t *testing.T) {
	taken := time.Date(2030, 10, 27, 2, 55, 0, 0, time.FixedZone("summer", 2*3600))
	now := taken.Add(10 * time.Minute).In(time.FixedZone("winter", 3600))
	broker := protocol.BrokerInfo{Now: now.Format(protocol.TimeLayout), NowAt: now}
	if got := fromNow(broker, taken, taken.Format(protocol.TimeLayout)); got != "10m0s" {
		t.Errorf("got %q, want 10m0s", got)
	}
	if got := fromNow(protocol.BrokerInfo{Now: "2030-01-02 15:04:05"}, time.Time{}, "2030-01-02 15:04:00"); got != "5s" {
		t.Errorf("with an earlier broker: got %q, want 5s", got)
	}
}
