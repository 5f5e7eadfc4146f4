package hostile_test

import (
	"slices"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/hostile"
	"logitgate/internal/testkit/testvocab"
	"logitgate/internal/transport/wire"
)

// A shape with a slip in it would be refused at once, and so pass every check of cost.
func TestShapesAreValidWhenSmall(t *testing.T) {
	const size = 3
	compiler := grammar.NewCompiler(testvocab.Small(), 0)
	for _, shape := range slices.Concat(hostile.Steps, hostile.Compiles, hostile.TooLarge) {
		t.Run(shape.Name, func(t *testing.T) {
			c := shape.Make(size, 1)
			source := parse(t, c)
			if source.Digest() == parse(t, shape.Make(size, 2)).Digest() {
				t.Error("the serial number does not change the grammar")
			}
			g, err := compiler.Compile(source)
			if err != nil {
				t.Fatal(err)
			}
			if _, ok := g.Start().AfterText([]byte(c.Output)); !ok {
				t.Errorf("the grammar does not allow %q", c.Output)
			}
		})
	}
}

func parse(t *testing.T, c hostile.Case) *grammar.Source {
	t.Helper()
	spec, err := wire.DecodeSpec(c.Spec)
	if err != nil {
		t.Fatal(err)
	}
	source, err := grammar.Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	return source
}
