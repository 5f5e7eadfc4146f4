package ebnf

import (
	"crypto/sha256"
	"encoding/binary"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// A source is a checked grammar. It is immutable.
type source struct {
	reader  *Reader
	start   *Node
	ignored Ignored
	digest  [32]byte
}

// Finish checks what has been read, and returns the grammar that begins at the named rule.
// Its errors are *refusal.Error.
func (r *Reader) Finish(start string, ignored Ignored) (cfg.Source, error) {
	if r.named[start] == nil {
		r.Fail(0, refusal.Malformed, "the grammar has no rule named %s", start)
	}
	if r.err == nil {
		r.check(ignored)
	}
	if r.err != nil {
		return nil, r.err
	}
	s := &source{reader: r, start: &Node{Op: Reference, Text: start}, ignored: ignored}

	// Encoding also finds the rules that are in use.
	e := encoder{named: r.named, numbers: map[*Rule]int{}, priorities: literalPriorities(r.rules)}
	e.flag(ignored.Once)
	e.node(&Node{Op: Sequence, Parts: append([]*Node{s.start}, ignored.Parts...)})
	s.digest = sha256.Sum256(e.out)
	for _, rule := range r.rules {
		if e.numbers[rule] == 0 && !rule.Instance {
			r.Note(rule.At, rule.Name+" is never used")
		}
	}
	return s, nil
}

func (s *source) Digest() [32]byte { return s.digest }

func (s *source) Notes() []schema.Note { return s.reader.notes }

// An encoder writes the rules in use, numbered by first use, so that their names and order do not count.
type encoder struct {
	named      map[string]*Rule
	numbers    map[*Rule]int  // from 1
	priorities map[string]int // by literal
	out        []byte
}

func (e *encoder) ints(values ...int) {
	for _, value := range values {
		e.out = binary.AppendVarint(e.out, int64(value))
	}
}

func (e *encoder) flag(on bool) {
	if on {
		e.ints(1)
	} else {
		e.ints(0)
	}
}

func (e *encoder) node(n *Node) {
	e.ints(int(n.Op))
	switch n.Op {
	case Reference:
		rule := e.named[n.Text]
		e.ints(e.numbers[rule])
		if e.numbers[rule] == 0 { // its first use, where its body is written
			e.numbers[rule] = len(e.numbers) + 1
			e.flag(rule.Terminal)
			e.ints(rule.Priority)
			e.node(rule.Body)
		}
	case JSON:
		e.out = append(e.out, n.Schema.Digest[:]...)
	default:
		e.ints(n.Min, n.Max, len(n.Text), len(n.Ranges), len(n.Cuts), len(n.Parts))
		e.out = append(e.out, n.Text...)
		if n.Op == Literal {
			e.ints(e.priorities[n.Text])
		}
		for _, span := range n.Ranges {
			e.ints(int(span.Lo), int(span.Hi))
		}
		for _, cut := range n.Cuts {
			e.ints(int(cut))
		}
		for _, part := range n.Parts {
			e.node(part)
		}
	}
}
