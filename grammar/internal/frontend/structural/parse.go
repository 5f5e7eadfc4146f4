package structural

import (
	"crypto/sha256"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/store/work"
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
func Parse(text string, meter *work.Compile) (cfg.Source, error) {
	r := NewReader(meter)
	root := r.root(r.Document(text))
	if r.err != nil {
		return nil, r.err
	}
	// The printed tag has its defaults and spacing in one form, so it serves as the text to hash.
	p := printer{digests: true}
	p.node(root)
	return &source{root: root, digest: sha256.Sum256(p.out), notes: r.Notes}, nil
}

// root reads the whole spec, in any of its three forms.
func (r *Reader) root(v *jsonvalue.Value) *Node {
	switch {
	case v.At("structures") != nil:
		return r.legacy(r.Object(v, "type", "structures", "triggers"))
	case v.At("format") == nil && r.String(v.At("type")) != "structural_tag":
		return r.node(v, "")
	}
	r.Object(v, "type", "format")
	r.Word(v.At("type"), "structural_tag")
	return r.node(r.Need(v, "format"), "")
}

// legacy reads the form with "structures", which stands for triggered tags around JSON values.
func (r *Reader) legacy(v *jsonvalue.Value) *Node {
	r.Word(v.At("type"), "structural_tag")
	n := &Node{Type: triggeredTags, At: v, triggers: r.Texts(r.Need(v, "triggers"))}
	for _, item := range r.Items(v.At("structures")) {
		r.Object(item, "begin", "schema", "end")
		r.count(item)
		at := r.Need(item, "schema")
		written := at
		if at.Is(jsonvalue.String) { // a schema may also come as the text of one
			var err error
			cfg.ChargeJSON(r.meter, at.Text)
			written, err = jsonvalue.Parse(at.Text)
			if err != nil {
				r.Fail(refusal.Malformed, at, "the string is not a JSON Schema: %v", err)
			}
		}
		n.Elements = append(n.Elements, &Node{
			Type: Tag, At: item,
			Begin:   Marker{Text: r.String(r.Need(item, "begin"))},
			End:     []Marker{r.text(r.Need(item, "end"))},
			Content: &Node{Type: JSONSchema, At: at, Style: JSONStyle, Schema: r.Schema(written, at)},
		})
	}
	r.check(n)
	return n
}

// count counts one more node against the limit.
func (r *Reader) count(at *jsonvalue.Value) {
	r.nodes++
	if r.nodes > maxNodes {
		r.Fail(refusal.TooLarge, at, "the tag has more than %d nodes", maxNodes)
	}
}

// node reads a node. If the list that it stands in implies a type, it must have that one or none.
func (r *Reader) node(v *jsonvalue.Value, implied string) *Node {
	n := &Node{At: v, Style: JSONStyle, syntax: "ebnf", loop: true}
	r.count(v)
	if !r.Is(v, jsonvalue.Object) {
		return n
	}
	if implied != "" {
		n.Type = r.Word(v.At("type"), implied)
	} else {
		n.Type = r.String(r.Need(v, "type"))
	}
	if n.Type == "qwen_xml_parameter" {
		n.Type = JSONSchema
		n.Style = "qwen_xml"
	}
	fields := n.fields()
	if fields == nil {
		r.Fail(refusal.Unsupported, v, "nodes of type %.80q are not supported", n.Type)
	}
	names := []string{"type"}
	for _, f := range fields {
		names = append(names, f.name)
	}
	r.Object(v, names...)
	for _, f := range fields {
		if member := v.At(f.name); member != nil {
			r.field(member, f.into)
		} else if f.required {
			r.Need(v, f.name)
		}
	}
	r.check(n)
	return n
}

// field reads a member into a part of a node.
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

// list reads an array of at most limit items.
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
		r.Fail(refusal.TooLarge, v,
			"the string has %d bytes; the limit for one that ends free text is %d", len(text), maxMarkerSize)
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

// token reads a token's id or its spelling.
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
