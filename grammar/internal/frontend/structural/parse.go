package structural

import (
	"crypto/sha256"
	"errors"
	"slices"
	"strings"

	"logitgate/grammar/internal/frontend/gbnf"
	"logitgate/grammar/internal/frontend/lark"
	"logitgate/grammar/internal/frontend/simple"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

const (
	// maxNodes leaves room for some thousands of tools.
	maxNodes = 20_000
	// maxMarkers and maxMarkerSize bound a list of triggers, ends or exclusions, which free text must all look for.
	maxMarkers    = 256
	maxMarkerSize = 256
	// flexibleBlanks is the longest run of blanks in flexible JSON.
	flexibleBlanks = 128
)

type source struct {
	root   *Node
	digest [32]byte
	notes  []schema.Note
}

func (s *source) Digest() [32]byte                        { return s.digest }
func (s *source) Notes() []schema.Note                    { return s.notes }
func (s *source) Lower(b *cfg.Builder) (*cfg.Node, error) { return Lower(b, s.root) }

// Parse reads a structural tag, its bare format, or the legacy form with structures and triggers.
func Parse(text string) (cfg.Source, error) {
	var r Reader
	root := r.top(r.Document(text))
	if r.err != nil {
		return nil, r.err
	}
	p := printer{digests: true}
	p.node(root)
	return &source{root: root, digest: sha256.Sum256(p.out), notes: r.Notes}, nil
}

func (r *Reader) top(v *jsonvalue.Value) *Node {
	switch {
	case Get(v, "structures") != nil:
		return r.legacy(r.Object(v, "type", "structures", "triggers"))
	case Get(v, "format") == nil && r.String(Get(v, "type")) != "structural_tag":
		return r.node(v, "")
	}
	r.Word(Get(r.Object(v, "type", "format"), "type"), "structural_tag")
	return r.node(r.Need(v, "format"), "")
}

func (r *Reader) legacy(v *jsonvalue.Value) *Node {
	r.Word(Get(v, "type"), "structural_tag")
	n := &Node{Type: triggeredTags, At: v, triggers: r.Texts(r.Need(v, "triggers"))}
	for _, item := range r.Items(Get(v, "structures")) {
		r.count(r.Object(item, "begin", "schema", "end"))
		at := r.Need(item, "schema")
		written := at
		if at != nil && at.Kind == jsonvalue.String {
			var err error
			written, err = jsonvalue.Parse(at.Text)
			if err != nil {
				r.Fail(refusal.Malformed, at, "the string is not a JSON Schema: %v", err)
			}
		}
		n.Elements = append(n.Elements, &Node{
			Type: Tag, At: item, Begin: Marker{Text: r.String(r.Need(item, "begin"))}, End: []Marker{r.text(r.Need(item, "end"))},
			Content: &Node{Type: JSONSchema, At: at, Style: JSONStyle, Schema: r.Schema(written, at)},
		})
	}
	r.check(n)
	return n
}

func (r *Reader) count(at *jsonvalue.Value) {
	r.nodes++
	if r.nodes > maxNodes {
		r.Fail(refusal.TooLarge, at, "the tag has more than %d nodes", maxNodes)
	}
}

// node reads a node. If its place implies a type, it must have that one or none.
func (r *Reader) node(v *jsonvalue.Value, implied string) *Node {
	n := &Node{At: v, Style: JSONStyle, syntax: "ebnf", loop: true}
	r.count(v)
	if !r.Is(v, jsonvalue.Object) {
		return n
	}
	if implied != "" {
		n.Type = r.Word(Get(v, "type"), implied)
	} else {
		n.Type = r.String(r.Need(v, "type"))
	}
	if n.Type == "qwen_xml_parameter" {
		n.Type = JSONSchema
		n.Style = "qwen_xml"
	}
	fields, names := n.fields(), []string{"type"}
	if fields == nil {
		r.Fail(refusal.Unsupported, v, "nodes of type %.80q are not supported", n.Type)
	}
	for _, f := range fields {
		names = append(names, f.name)
	}
	r.Object(v, names...)
	for _, f := range fields {
		if member := Get(v, f.name); member != nil {
			r.field(member, f.into)
		} else if f.required {
			r.Need(v, f.name)
		}
	}
	r.check(n)
	return n
}

func (r *Reader) field(v *jsonvalue.Value, into any) {
	switch into := into.(type) {
	case *string:
		*into = r.String(v)
	case *bool:
		*into = r.Bool(v, false)
	case **bool:
		*into = new(r.Bool(v, false))
	case *int:
		*into = r.Int(v, -1)
	case **int:
		*into = new(r.Int(v, 0))
	case **Schema:
		*into = r.Schema(v, v)
	case **Node:
		*into = r.node(v, "")
	case *[]*Node:
		*into = list(r, v, maxNodes, func(v *jsonvalue.Value) *Node { return r.node(v, "") })
	case *tags:
		*into = list(r, v, maxNodes, func(v *jsonvalue.Value) *Node { return r.node(v, Tag) })
	case *Marker:
		if v.Kind == jsonvalue.Object {
			*into = r.node(v, token).Begin
		} else {
			into.Text = r.String(v)
		}
	case *[]Marker:
		switch v.Kind {
		case jsonvalue.Object:
			*into = []Marker{r.node(v, token).Begin}
		case jsonvalue.Array:
			*into = list(r, v, maxMarkers, r.text)
		default:
			*into = []Marker{r.text(v)}
		}
	case *texts:
		*into = r.Texts(v)
	case *tokens:
		*into = list(r, v, maxMarkers, r.token)
	case *oneToken:
		*into = oneToken(r.token(v))
	case *textRules:
		*into = r.rules(v, r.Trigger)
	case *idRules:
		*into = r.rules(v, r.token)
	}
}

func list[T any](r *Reader, v *jsonvalue.Value, limit int, read func(*jsonvalue.Value) T) []T {
	items := r.Items(v)
	if len(items) > limit {
		r.Fail(refusal.TooLarge, v, "the list has %d items; the limit is %d", len(items), limit)
		return nil
	}
	results := make([]T, len(items))
	for i, item := range items {
		results[i] = read(item)
	}
	return results
}

func (r *Reader) text(v *jsonvalue.Value) Marker {
	text := r.String(v)
	if len(text) > maxMarkerSize {
		r.Fail(refusal.TooLarge, v, "the string has %d bytes; the limit for one that ends free text is %d", len(text), maxMarkerSize)
	}
	return Marker{Text: text}
}

// Trigger reads a string that free text must not contain.
func (r *Reader) Trigger(v *jsonvalue.Value) Marker {
	m := r.text(v)
	if m.Text == "" {
		r.Fail(refusal.Malformed, v, "the string must not be empty")
	}
	return m
}

// Texts reads a list of strings that free text must not contain.
func (r *Reader) Texts(v *jsonvalue.Value) []Marker { return list(r, v, maxMarkers, r.Trigger) }

func (r *Reader) token(v *jsonvalue.Value) Marker {
	if v.Kind == jsonvalue.Number {
		return Marker{isToken: true, id: new(r.Int(v, 0))}
	}
	return Marker{isToken: true, Text: r.Trigger(v).Text}
}

func (r *Reader) rules(v *jsonvalue.Value, trigger func(*jsonvalue.Value) Marker) []rule {
	return list(r, v, maxMarkers, func(v *jsonvalue.Value) rule {
		if len(r.Items(v)) != 2 {
			r.Fail(refusal.Malformed, v, "a rule is a pair of a trigger and a format")
			return rule{}
		}
		return rule{trigger(v.Items[0]), r.node(v.Items[1], "")}
	})
}

// check refuses what is wrong with a node whatever the vocabulary.
func (r *Reader) check(n *Node) {
	switch {
	case r.err != nil:
	case n.maxTokens != nil:
		r.Fail(refusal.Unsupported, Get(n.At, "max_tokens"), "max_tokens is not supported here; use max_chars, or the budget for reasoning")
	case n.Type == JSONSchema:
		r.checkSchema(n)
	case n.Type == Repeat && (n.Min < 0 || n.Max != -1 && n.Max < n.Min):
		r.Fail(refusal.Malformed, n.At, "a repeat needs 0 <= min <= max, or a max of -1")
	case n.Type == Tag && len(n.End) == 0:
		r.Fail(refusal.Malformed, Get(n.At, "end"), "a tag needs an end, which may be the empty string")
	case n.Type == Regex:
		r.embed(n, "pattern", simple.ParseRegex)
	case n.Type == grammar && r.Word(Get(n.At, "syntax"), "ebnf", "lark") == "lark":
		r.embed(n, "grammar", lark.Parse)
	case n.Type == grammar:
		r.embed(n, "grammar", gbnf.Parse)
	case n.Type == triggeredTags:
		r.checkTriggers(n.At, n.triggers)
		for _, tag := range n.Elements {
			if tag.Begin.isToken || !slices.ContainsFunc(n.triggers, tag.startsWith) {
				r.Fail(refusal.Malformed, tag.At, "the tag's begin must be a string that starts with a trigger")
			}
		}
	case n.Type == dispatch:
		r.checkTriggers(n.At, n.ruleTriggers())
	}
}

func (n *Node) startsWith(trigger Marker) bool { return strings.HasPrefix(n.Begin.Text, trigger.Text) }

func (n *Node) ruleTriggers() []Marker {
	var triggers []Marker
	for _, rule := range n.rules {
		triggers = append(triggers, rule.trigger)
	}
	return triggers
}

func (r *Reader) checkTriggers(at *jsonvalue.Value, triggers []Marker) {
	r.nodes += len(triggers)
	for i, long := range triggers {
		for j, short := range triggers {
			if i != j && (long == short || strings.Contains(long.Text[:len(long.Text)-1], short.Text)) {
				r.Fail(refusal.Malformed, at, "the trigger %q always fires before %q", short.Text, long.Text)
				return
			}
		}
	}
}

func (r *Reader) checkSchema(n *Node) {
	r.Word(Get(n.At, "style"), StyleNames()...)
	if order := r.Word(Get(n.At, "order"), OrderNames...); n.AnyOrder && order != "any" {
		r.Fail(refusal.Malformed, Get(n.At, "order"), "this contradicts any_order")
	}
	if slices.ContainsFunc(n.Excludes, func(m Marker) bool { return strings.Contains(m.Text, `\`) }) {
		r.Fail(refusal.Unsupported, Get(n.At, "excludes"), "JSON strings are searched after unescaping, so an exclusion cannot hold a backslash")
	}
	if n.maxBlanks != nil && *n.maxBlanks > 0 && *n.maxBlanks < flexibleBlanks {
		r.note(Get(n.At, "max_whitespace_cnt").Pointer(), "JSON gets one space after each comma and colon, and no other blanks")
	}
}

func (r *Reader) embed(n *Node, member string, parse func(string) (cfg.Source, error)) {
	at := Get(n.At, member)
	source, err := parse(n.Text)
	if err != nil {
		r.err = inside(at, err)
		return
	}
	for _, note := range source.Notes() {
		r.note(at.Pointer(), note.Message)
	}
	n.source = source
}

// inside moves the error of an embedded grammar to that grammar's place in the tag.
func inside(at *jsonvalue.Value, err error) *refusal.Error {
	moved := &refusal.Error{Place: place(at), Cause: refusal.Malformed, Message: err.Error()}
	if why, ok := errors.AsType[*refusal.Error](err); ok {
		moved.Cause = why.Cause
	}
	return moved
}
