package conformance

import (
	"errors"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/cli/randomwalk"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/internal/testkit/validator"
)

const walksPerSchema = 3

func TestCorpusWalks(t *testing.T) {
	v := testvocab.Corpus(t, corpusTokenizer)
	for _, folder := range []string{corpus.MaskBench, corpus.TestSuite} {
		t.Run(folder, func(t *testing.T) {
			compiler := grammar.NewCompiler(v, 0)
			var schemas, unchecked, unfinished, declared, reached int
			eachCase(t, folder, grammar.Options{}, func(name string, c casefile.Case) {
				c.Spec.Options.Order = grammar.Order(schemas % 2)
				g, err := compile(compiler, c.Spec)
				if err != nil {
					return
				}
				schemas++
				oracle, err := validator.Compile(c.Spec.Text)
				if err != nil {
					unchecked++
				}
				outputs, err := walk(v, g, c.Spec, oracle, walksPerSchema)
				if errors.Is(err, randomwalk.ErrUnfinished) {
					unfinished++
					t.Logf("%s: %v", name, err)
				} else if err != nil {
					t.Errorf("%s, order %d: %v", name, c.Spec.Options.Order, err)
				}
				d, r := coverage(t, c.Spec.Text, outputs)
				declared, reached = declared+d, reached+r
			})
			t.Logf("%d schemas, %d that the validator cannot read, %d unfinished; %d of %d declared properties reached",
				schemas, unchecked, unfinished, reached, declared)
			if unchecked*50 > schemas || unfinished*500 > schemas {
				t.Error("too many schemas went unchecked")
			}
			// The suite's schemas often declare a property in order to forbid it.
			if folder == corpus.MaskBench && reached*100 < declared*80 {
				t.Error("the walks reached less than 80% of the declared properties")
			}
		})
	}
}

// coverage counts the property names that a schema's text declares anywhere, even in definitions that it
// does not use, and how many of them are keys in the outputs.
func coverage(t *testing.T, schemaText string, outputs []string) (declared, reached int) {
	t.Helper()
	eachMember := func(text string, visit func(jsonvalue.Member)) {
		root, err := jsonvalue.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		for queue := []*jsonvalue.Value{root}; len(queue) > 0; queue = queue[1:] {
			queue = append(queue, queue[0].Items...)
			for _, member := range queue[0].Members {
				visit(member)
				queue = append(queue, member.Value)
			}
		}
	}
	missing := map[string]bool{}
	eachMember(schemaText, func(m jsonvalue.Member) {
		if m.Name == "properties" {
			for _, property := range m.Value.Members {
				missing[property.Name] = true
			}
		}
	})
	declared = len(missing)
	for _, output := range outputs {
		eachMember(output, func(m jsonvalue.Member) { delete(missing, m.Name) })
	}
	return declared, declared - len(missing)
}
