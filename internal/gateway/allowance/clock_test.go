package allowance

import (
	"testing"
	"time"
)

func TestTheClockCountsARequestsShareOfTheProcessor(t *testing.T) {
	var clock Clock
	for _, c := range []struct {
		what                  string
		wall, processor, want time.Duration
		change                int
	}{
		{what: "nobody has worked", wall: 10, processor: 10, change: 1},
		{what: "other processes had the cores", wall: 110, processor: 12, want: 2},
		{what: "the collector ran beside it", wall: 120, processor: 52, want: 12, change: 3},
		{what: "four shared a core", wall: 160, processor: 92, want: 22},
	} {
		if got := clock.advance(time.Time{}.Add(c.wall), c.processor, c.change); got != c.want {
			t.Errorf("%s: got %d, want %d", c.what, got, c.want)
		}
	}
}
