package ebnf

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/dialect"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// Node returns a new node, counted against the limit.
func (r *Reader) Node(n Node) *Node {
	r.meter.Spend(nodeWork)
	r.nodes++
	if r.nodes > maxNodes {
		r.Fail(n.At, refusal.TooLarge, "the grammar has more than %d parts", maxNodes)
	}
	return &n
}

// Copy returns a new node like n, with the same parts in a list of its own.
func (r *Reader) Copy(n *Node) *Node {
	r.meter.Spend(len(n.Text)/4 + len(n.Ranges) + len(n.Cuts) + len(n.Parts)) // later passes read each copy
	copied := r.Node(*n)
	copied.Parts = slices.Clone(n.Parts)
	return copied
}

// Join returns a Sequence, Choice or And of parts, or the part itself if there is just one.
func (r *Reader) Join(op Op, at int, parts []*Node) *Node {
	if len(parts) == 1 {
		return parts[0]
	}
	return r.Node(Node{Op: op, At: at, Parts: parts})
}

// Nested calls read, and counts it as one level against the limit on nesting.
func (r *Reader) Nested(read func() *Node) *Node {
	r.depth++
	if r.depth > maxNesting {
		r.Fail(r.At, refusal.TooLarge, "more than %d nested groups and repeats", maxNesting)
	}
	defer func() { r.depth-- }()
	return read()
}

// Define adds a rule.
func (r *Reader) Define(rule Rule) {
	if earlier := r.named[rule.Name]; earlier != nil {
		r.Redefined(rule, earlier.At)
	} else if len(r.rules) == maxRules {
		r.Fail(rule.At, refusal.TooLarge, "the grammar has more than %d rules", maxRules)
	}
	r.rules = append(r.rules, &rule)
	r.named[rule.Name] = &rule
}

// Redefined fails for a rule whose name was taken at an earlier offset.
func (r *Reader) Redefined(rule Rule, earlier int) {
	r.Fail(rule.At, refusal.Malformed, "%s is already defined on line %d", rule.Name, r.line(earlier))
}

// Repeat returns a node for part, from least to most times.
func (r *Reader) Repeat(at int, part *Node, least, most int) *Node {
	if least > most {
		r.Fail(at, refusal.Malformed, "repeat bounds out of order")
	}
	return r.Node(Node{Op: Repeat, At: at, Parts: []*Node{part}, Min: least, Max: most})
}

// Suffix reads *, +, ? or counts in braces, and returns part so repeated. If none comes next, it returns nil.
func (r *Reader) Suffix(part *Node) *Node {
	at := r.At
	least := 0
	most := cfg.Unbounded
	switch {
	case r.Take("*"):
	case r.Take("+"):
		least = 1
	case r.Take("?"):
		most = 1
	case r.Take("{"):
		least, most = r.counts()
	default:
		return nil
	}
	return r.Repeat(at, part, least, most)
}

// counts reads the rest of {n}, {n,}, {,m} or {n,m}.
func (r *Reader) counts() (least, most int) {
	r.Span(Blanks)
	if !r.Sees(",") {
		least = r.Number()
	}
	most = least
	if r.Take(",") {
		r.Span(Blanks)
		most = cfg.Unbounded
		if !r.Sees("}") && !r.Take("-1") { // xgrammar prints no bound as -1
			most = r.Number()
		}
	}
	r.Expect("}")
	return least, most
}

// Regex returns a node for a regular expression under flags such as "is".
func (r *Reader) Regex(at int, source, flags string) *Node {
	regex, err := dialect.Terminal(source, flags)
	r.meter.Spend(dialect.Work(source, regex))
	if err != nil {
		r.Fail(at, err.Cause, "%s", err.Message)
	}
	return r.Node(Node{Op: Regex, At: at, Text: string(regex)})
}

// JSONText reads one JSON value.
func (r *Reader) JSONText() string {
	decoder := json.NewDecoder(strings.NewReader(r.Rest()))
	var text json.RawMessage
	if err := decoder.Decode(&text); err != nil {
		at := r.At
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			at += max(int(syntax.Offset)-1, 0)
		}
		r.Fail(at, refusal.Malformed, "invalid JSON: %v", err)
		return ""
	}
	r.At += int(decoder.InputOffset())
	return string(text)
}

// Schema reads a JSON Schema.
func (r *Reader) Schema(at int) *Node {
	r.schemas++
	if r.schemas > maxSchemas {
		r.Fail(at, refusal.TooLarge, "the grammar has more than %d JSON Schemas", maxSchemas)
	}
	text := r.JSONText()
	cfg.ChargeJSON(r.meter, text)
	document, err := schema.Parse(text)
	if why, refused := errors.AsType[*refusal.Error](err); refused {
		r.Fail(at, why.Cause, "in the JSON Schema: %v", why)
		return r.Node(Node{Op: Choice, At: at})
	}
	for _, note := range document.Notes {
		r.Note(at, note.Message)
		r.notes[len(r.notes)-1].Pointer = note.Pointer
	}
	return r.Node(Node{Op: JSON, At: at, Schema: document})
}
