package command

import (
	"testing"

	"github.com/alecthomas/kong"

	"logitgate/grammar"
)

// Warm-up with no flag must make the grammars that a request with no option asks for.
func TestTheFlagsDefaultsAreTheGrammars(t *testing.T) {
	var flags OptionFlags
	if err := kong.ApplyDefaults(&flags); err != nil {
		t.Fatal(err)
	}
	options, err := flags.options()
	if want := (grammar.Options{Order: grammar.DefaultOrder}); err != nil || options != want {
		t.Errorf("got %+v and %v, want %+v", options, err, want)
	}
}
