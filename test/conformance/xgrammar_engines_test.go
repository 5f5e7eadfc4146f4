package conformance

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
)

// A trial asks whether a schema allows a text. Without anyOrder and open, each engine has its defaults.
type trial struct {
	schema, text   string
	anyOrder, open bool
}

// An engine answers trials. Its error means that it refuses the schema.
type engine interface {
	allows(trial) (bool, error)
}

type ourEngine struct {
	compiler *grammar.Compiler
	lastSpec grammar.Spec
	last     *grammar.Grammar
}

func newOurEngine() *ourEngine {
	return &ourEngine{compiler: grammar.NewCompiler(testvocab.Small(), 0)}
}

func (e *ourEngine) compile(q trial) (*grammar.Grammar, error) {
	spec := grammar.Spec{Kind: grammar.JSONSchema, Text: q.schema, Options: grammar.Options{OpenObjects: q.open}}
	if q.anyOrder {
		spec.Options.Order = grammar.AnyOrder
	}
	if spec != e.lastSpec {
		g, err := compile(e.compiler, spec)
		if err != nil {
			return nil, err
		}
		e.lastSpec, e.last = spec, g
	}
	return e.last, nil
}

func (e *ourEngine) allows(q trial) (bool, error) {
	g, err := e.compile(q)
	if err != nil {
		return false, err
	}
	m := g.Start()
	for _, b := range []byte(q.text) {
		m, err = m.Advance(int32(b)) // the first tokens of the small vocabulary are the bytes
		if errors.Is(err, grammar.ErrNotAllowed) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
	return m.Accepting(), nil
}

// xgrammarEngine is xgrammar/peer.py.
type xgrammarEngine struct {
	t         *testing.T
	questions *json.Encoder
	answers   *json.Decoder
}

func startXGrammar(t *testing.T, python string) *xgrammarEngine {
	t.Helper()
	process := exec.CommandContext(t.Context(), python, "xgrammar/peer.py")
	process.Env = append(os.Environ(), "PYTHONPATH=../../bench", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1")
	if *xgrammarLog {
		process.Stderr = os.Stderr
	}
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr, process.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = process.Wait() }) // which closes its input, and so ends its child
	return &xgrammarEngine{t, json.NewEncoder(in), json.NewDecoder(out)}
}

type xgrammarAnswer struct {
	Error    string
	Accepted bool
	Outputs  [][]byte
}

// ask also draws up to so many random outputs.
func (e *xgrammarEngine) ask(q trial, draws int) (answer xgrammarAnswer, err error) {
	question := map[string]any{
		"schema": q.schema, "text": append([]byte{}, q.text...), "any_order": q.anyOrder, "open": q.open, "draws": draws, "seed": *xgrammarSeed,
	}
	if err := errors.Join(e.questions.Encode(question), e.answers.Decode(&answer)); err != nil {
		e.t.Fatalf("xgrammar does not answer; -xgrammar-log shows why: %v", err)
	}
	if answer.Error != "" {
		return answer, errors.New(answer.Error)
	}
	return answer, nil
}

func (e *xgrammarEngine) allows(q trial) (bool, error) {
	answer, err := e.ask(q, 0)
	return answer.Accepted, err
}
