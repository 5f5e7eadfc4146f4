package policies_test

import (
	"fmt"
	"strings"
	"testing"
)

func query(start, end string) string {
	return fmt.Sprintf(`{"metric":"signups","start":%q,"end":%q}`, start, end)
}

func TestUpTo30DaysMayBeQueried(t *testing.T) {
	everyWay(t, "metrics", "query_metric", func(t *testing.T, play func(...string) exchange) {
		for _, arguments := range []string{query("2025-01-01", "2025-01-01"), query("2025-01-01", "2025-01-31"), query("2025-02-01", "2025-03-03")} {
			play(arguments).wantCall(t, arguments)
		}
	})
}

func TestAWrongSpanIsStopped(t *testing.T) {
	everyWay(t, "metrics", "query_metric", func(t *testing.T, play func(...string) exchange) {
		for arguments, rule := range map[string]string{
			query("2025-01-01", "2025-02-01"): "at_most_30_days",
			query("2024-02-01", "2024-03-03"): "at_most_30_days", // a leap year
			query("2019-01-01", "2025-01-01"): "at_most_30_days",
			query("2025-01-02", "2025-01-01"): "end_after_start",
		} {
			play(arguments).wantStopped(t, rule, 3)
		}
	})
}

func TestTheModelIsToldWhyAndTriesAgain(t *testing.T) {
	everyWay(t, "metrics", "query_metric", func(t *testing.T, play func(...string) exchange) {
		shorter := query("2024-12-02", "2025-01-01")
		x := play(query("2019-01-01", "2025-01-01"), shorter)
		x.wantCall(t, shorter)
		if len(x.passes) != 2 || !strings.Contains(x.passes[1], "Ask for a shorter period.") {
			t.Errorf("the model got %q", x.passes)
		}
		if strings.Contains(x.wire, "2019-01-01") {
			t.Errorf("the failed call reached the client: %s", x.wire)
		}
	})
}
