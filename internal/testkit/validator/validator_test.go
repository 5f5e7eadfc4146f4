package validator

import (
	"strings"
	"testing"
	"time"
)

func TestAPatternThatBacktracksTooLongIsStillJudged(t *testing.T) {
	compiled, err := compileECMA(`^(\w+(-?\w+)*!|.*\?)$`)
	if err != nil {
		t.Fatal(err)
	}
	compiled.(ecmaPattern).MatchTimeout = time.Millisecond
	word := strings.Repeat("a", 100)
	for text, want := range map[string]bool{word + "?": true, word + ".": false} {
		if got := compiled.MatchString(text); got != want {
			t.Errorf("%q matches: %t", text, got)
		}
	}
}
