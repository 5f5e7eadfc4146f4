package main

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"logitgate/grammar"
	"logitgate/internal/testkit/hostile"
	"logitgate/internal/testkit/testvocab"
)

func TestMain(m *testing.M) {
	workIfAsked()
	os.Exit(m.Run())
}

// counted has costs that read no clock, so that a search with them is the same on every machine.
var counted = []cost{{name: "work", walkTime: time.Hour, of: func(m *measurement) float64 { return float64(m.MostStepWork) }}}

func smallSearch(t *testing.T, costs []cost) *search {
	w := &worker{tokenizer: t.TempDir(), runaway: runaway}
	t.Cleanup(w.stop)
	if err := testvocab.WriteSmall(w.tokenizer); err != nil {
		t.Fatal(err)
	}
	return newSearch(1, w, costs, 2000, io.Discard)
}

func TestShortSearch(t *testing.T) {
	s := smallSearch(t, counted)
	for k := grammar.JSONSchema; k <= grammar.Tools; k++ {
		for depth := range 4 {
			spec, script := grow(s.random, kinds[k].sort, depth), grow(s.random, "script", depth)
			s.queue = append(s.queue, candidate{kind: k, spec: spec, script: script, walk: walk{Steps: 10}})
		}
	}
	if err := errors.Join(s.run(t.Context(), 60), s.report(io.Discard, t.TempDir())); err != nil {
		t.Fatal(err, s.losses)
	}
	for k, kind := range kinds {
		if s.walked[k] == 0 {
			t.Errorf("no output of a %s was walked", kind.name)
		}
	}
	// The charge that passes the limit counts in full, so none may be large.
	if s.mostStepWork == 0 || s.mostStepWork > 2*grammar.StepWork {
		t.Errorf("the costliest step had %d units of work", s.mostStepWork)
	}
}

func TestFindPastALimitFailsAndIsSaved(t *testing.T) {
	steps := cost{name: "steps", limit: 2, of: func(m *measurement) float64 { return float64(m.Steps) }}
	s := smallSearch(t, []cost{steps})
	s.queue = []candidate{{
		shape:   hostile.Shape{Size: 20, Make: hostile.BracketedText.Make},
		options: grammar.Options{Order: grammar.AnyOrder, OpenObjects: true, Think: grammar.Think{End: "</think>"}},
		walk:    walk{Steps: 3, Drafts: 2, Forced: true},
	}}
	folder := t.TempDir()
	err := errors.Join(s.run(t.Context(), 1), s.report(io.Discard, folder))
	if err == nil || !strings.Contains(err.Error(), "steps is 3.0") {
		t.Fatalf("got %v, want the find", err)
	}
	saved, err := loadCase(filepath.Join(folder, "steps-1.json"))
	if want := s.climbs[0].worst[0].trial; err != nil || saved != want {
		t.Errorf("the case file gives %+v and %v, want %+v", saved, err, want)
	}
}

func TestSearchOutlivesARunaway(t *testing.T) {
	s := smallSearch(t, counted)
	s.worker.runaway.MaxHeap = 1
	s.maxText = maxSpec
	s.queue = []candidate{{shape: hostile.Compiles[0]}, {shape: hostile.BracketedText, walk: walk{Steps: 1}}}
	first := s.run(t.Context(), 1)
	s.worker.runaway = runaway
	if err := errors.Join(first, s.run(t.Context(), 2)); err != nil {
		t.Fatal(err)
	}
	if err := s.report(io.Discard, t.TempDir()); !errors.Is(err, errLost) || s.walked[grammar.GBNF] != 1 {
		t.Errorf("got %v after walking %v, want one trial lost and the next walked", err, s.walked)
	}
}

// A slip in a template would keep the search out of all that lies behind it.
func TestEveryTemplateIsInASpecThatCompiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	compiler := grammar.NewCompiler(testvocab.Small(), 0)
	seen, compiled := map[string]error{}, map[string]bool{}
	for range 5000 {
		c := randomCandidate(random)
		parts, _ := c.spec.subtrees()
		news := false
		for _, part := range parts {
			news = news || !compiled[part.template]
		}
		made, ok := c.trial(1, 1000)
		if !ok || !news {
			continue
		}
		source, err := grammar.Parse(made.Spec)
		if err == nil {
			_, err = compiler.Compile(source)
		}
		for _, part := range parts {
			seen[part.template] = err
			compiled[part.template] = compiled[part.template] || err == nil
		}
	}
	for template, err := range seen {
		if !compiled[template] {
			t.Errorf("%s: %v", template, err)
		}
	}
}
