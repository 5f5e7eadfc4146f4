package cfgtest

import (
	"errors"
	"strings"
	"testing"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/testkit/testvocab"
)

// storeBudget is ample for the grammars of tests.
const storeBudget = 16 << 20

// A FrontEnd is a Parse function under test. Its specs are lowered for the small test vocabulary.
type FrontEnd func(text string, meter *work.Compile) (cfg.Source, error)

// A Language is a spec, with texts that it must and must not match.
type Language struct {
	Spec           string
	Valid, Invalid []string
}

// A Refusal is a spec, with the cause and a part of the message that it must be refused with.
type Refusal struct {
	Spec    string
	Cause   refusal.Cause
	Message string
}

// Lower reads and lowers a spec.
func (parse FrontEnd) Lower(spec string) (*cfg.Builder, *cfg.Node, error) {
	source, err := parse(spec, nil)
	if err != nil {
		return nil, nil, err
	}
	b := &cfg.Builder{Exprs: regular.NewStore(storeBudget), Vocabulary: testvocab.Small()}
	b.Lexes = func(*cfg.Builder, *cfg.Node) (bool, error) { return true, nil } // to keep lexemes is always right
	root, err := source.Lower(b)
	return b, root, err
}

// Print returns the grammar that a spec is lowered to, as cfg.Print writes it, or else the refusal.
func (parse FrontEnd) Print(spec string) string {
	b, root, err := parse.Lower(spec)
	if err != nil {
		return err.Error()
	}
	return cfg.Print(b, root)
}

// CheckLanguages fails the test for each wrong verdict.
func (parse FrontEnd) CheckLanguages(t *testing.T, languages []Language) {
	t.Helper()
	for _, language := range languages {
		b, root, err := parse.Lower(language.Spec)
		if err != nil {
			t.Errorf("%q: %v", language.Spec, err)
			continue
		}
		for want, texts := range map[bool][]string{true: language.Valid, false: language.Invalid} {
			for _, text := range texts {
				if Accepts(b, root, text) != want {
					t.Errorf("%q: the verdict on %q is not %v, in\n%s", language.Spec, text, want, cfg.Print(b, root))
				}
			}
		}
	}
}

// CheckRefusals fails the test for each spec that is not refused as it should be.
func (parse FrontEnd) CheckRefusals(t *testing.T, refusals []Refusal) {
	t.Helper()
	for _, want := range refusals {
		_, _, err := parse.Lower(want.Spec)
		got, ok := errors.AsType[*refusal.Error](err)
		if !ok || got.Cause != want.Cause || !strings.Contains(got.Error(), want.Message) {
			t.Errorf("%.100q: got %#v, want cause %d and %q", want.Spec, err, want.Cause, want.Message)
		}
	}
}

// CheckDigests fails the test unless specs have the same digest exactly when they are in the same group.
func (parse FrontEnd) CheckDigests(t *testing.T, groups [][]string) {
	t.Helper()
	owners := map[[32]byte]int{}
	for i, group := range groups {
		for j, spec := range group {
			source, err := parse(spec, nil)
			if err != nil {
				t.Fatalf("%q: %v", spec, err)
			}
			if owner, seen := owners[source.Digest()]; seen != (j > 0) || seen && owner != i {
				t.Errorf("%q does not have the digest of its group alone", spec)
			}
			owners[source.Digest()] = i
		}
	}
}

// Fuzz checks that any spec is either refused with a cause or lowered to a grammar that can be read and printed.
func (parse FrontEnd) Fuzz(f *testing.F, languages []Language) {
	for _, language := range languages {
		f.Add(language.Spec)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		b, root, err := parse.Lower(spec)
		if err == nil {
			Accepts(b, root, "a")
			cfg.Print(b, root)
		} else if why, ok := errors.AsType[*refusal.Error](err); !ok || why.Cause == 0 || why.Message == "" {
			t.Errorf("refused with %#v", err)
		}
	})
}
