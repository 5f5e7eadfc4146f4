package structural

import (
	"errors"
	"slices"
	"strings"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// A styler lowers one schema in a style other than JSON. It reads no keywords: it spells out the schema's normal form.
//
// In qwen_xml, an object with the string "city" and the integer "days" has the entries
//
//	<parameter=city> any text without </parameter> </parameter>
//	<parameter=days> a JSON integer </parameter>
//
// and arrange puts those in order. A grammar cannot count or remember as the JSON machine does, so an object or array
// that is itself written in the style must be plain (normal.PlainObject). One that is written as JSON need not be.
type styler struct {
	*lowerer
	*style
	node    *Node
	options cfg.JSONOptions
	result  normal.Result
	blanks  *cfg.Node

	containers map[typedValue]*cfg.Node
	bodies     map[typedValue]*cfg.Node
	members    map[namedValue]*cfg.Node // shared between the alternatives of an object
}

// A typedValue is the part of a value that has some types.
type typedValue struct {
	value *normal.Value
	types schema.Types
}

type namedValue struct {
	name  string
	value *normal.Value
}

// parameters lowers the objects of a node's schema in the node's style, with runs of at most maxBlanks blanks.
func (l *lowerer) parameters(n *Node, options cfg.JSONOptions, maxBlanks int) *cfg.Node {
	blank := l.Exprs.Class(regular.Range{Lo: '\t', Hi: '\n'}, regular.Range{Lo: '\r', Hi: '\r'}, regular.Range{Lo: ' ', Hi: ' '})
	y := styler{
		lowerer: l, style: styles[n.Style], node: n, options: options, blanks: cfg.Text(l.Exprs.Repeat(blank, 0, maxBlanks)),
		containers: map[typedValue]*cfg.Node{}, bodies: map[typedValue]*cfg.Node{}, members: map[namedValue]*cfg.Node{},
	}
	if !options.Open && n.Schema.Root.IsFreeForm() { // these styles are for a tool's parameters
		return y.enclose("{", cfg.Sequence(), "}")
	}
	if !y.normalize() {
		return cfg.Choice()
	}
	return y.container(y.result.Root, schema.Object)
}

// normalize sets result, and reports whether there is one. A schema without a value is no error, since the grammar
// may have other branches.
func (y *styler) normalize() bool {
	objects := *y.node.Schema.Root
	objects.Types &= schema.Object
	options := normal.Options{Order: y.options.Order, Open: y.options.Open, NarrowedIsUnsatisfiable: true}
	var err error
	if len(y.node.Excludes) > 0 && !y.nested {
		// rawString keeps the excludes out of the parameters that are strings. This does so for those that are JSON.
		y.result, err = normal.Normalize(bothOf(y.cleanSchema(y.node, "parameters").Root, &objects), y.Exprs, options, y.Meter)
	} else {
		y.result, err = y.Forms.Find(cfg.FormKey{Text: y.node.Schema.text, Options: options}, func() (normal.Result, error) {
			return normal.Normalize(&objects, y.Exprs, options, y.Meter)
		})
	}
	if why, ok := errors.AsType[*refusal.Error](err); ok && why.Cause != refusal.Unsatisfiable {
		y.refuse(why.Cause, why.Pointer, why.Message)
	}
	y.Meter.Hold(y.result.Footprint)
	return err == nil
}

// refuse records an error at a pointer into the schema.
func (y *styler) refuse(cause refusal.Cause, pointer, message string) {
	if y.err == nil {
		y.err = refusal.New(cause, refusal.At(y.node.Schema.pointer+pointer), "%s", message)
	}
}

// container lowers the objects or the arrays of a value, as kind says.
func (y *styler) container(v *normal.Value, kind schema.Types) *cfg.Node {
	if known := y.containers[typedValue{v, kind}]; known != nil {
		return known
	}
	rule := cfg.Rule()
	y.containers[typedValue{v, kind}] = rule // before the entries are lowered, since they may lead back here
	var alternatives []*cfg.Node
	if kind == schema.Object {
		for _, o := range v.Objects {
			alternatives = append(alternatives, y.enclose("{", y.object(o), "}"))
		}
	} else {
		for _, a := range v.Arrays {
			alternatives = append(alternatives, y.enclose("[", y.array(a), "]"))
		}
	}
	rule.Define(either(alternatives...))
	return rule
}

// enclose puts brackets around a list of entries, if the style has them.
func (y *styler) enclose(open string, list *cfg.Node, closer string) *cfg.Node {
	if y.quote == "" {
		return cfg.Sequence(y.blanks, list)
	}
	return cfg.Sequence(y.literal(open), y.blanks, list, y.literal(closer))
}

// later returns an entry of a list that is not the first.
func (y *styler) later(entry *cfg.Node) *cfg.Node {
	if y.quote == "" {
		return entry
	}
	return cfg.Sequence(y.literal(","), y.blanks, entry)
}

func (y *styler) object(o *normal.Object) *cfg.Node {
	plain, ok := o.Plain()
	if !ok {
		y.refuse(refusal.Unsupported, y.result.Pointer(o.ID),
			"outside JSON, an object cannot count its keys, match them by pattern, or make one depend on another")
	}
	if y.err != nil {
		return cfg.Choice()
	}
	var names []string
	var list []parameter
	for _, key := range plain.Keys {
		name := unquote(key.Spelled)
		names = append(names, name)
		if key.Value != nil {
			entry := y.namedEntry(name, key.Value)
			list = append(list, parameter{first: entry, later: y.later(entry), required: key.Required})
		}
	}

	end := ending{none: cfg.Sequence(), some: cfg.Sequence()}
	// A key that must come again in the closing tag cannot be free.
	if plain.Others != nil && !strings.Contains(y.member.close, keyPlaceholder) {
		entry := y.entry(y.member, plain.Others, "", y.freeKey(names))
		end.some = cfg.Repeat(y.later(entry), 0, cfg.Unbounded)
		end.none = cfg.Repeat(cfg.Sequence(entry, end.some), 0, 1)
	}
	return y.arrange(list, y.options.Order, end)
}

func (y *styler) namedEntry(name string, v *normal.Value) *cfg.Node {
	key := namedValue{name, v}
	if y.members[key] == nil {
		y.members[key] = y.entry(y.member, v, name, nil)
	}
	return y.members[key]
}

// unquote returns the text of a JSON string.
func unquote(spelled string) string {
	if !strings.Contains(spelled, `\`) {
		return spelled[1 : len(spelled)-1]
	}
	return jsonvalue.MustParse(spelled).Text
}

// freeKey lowers the identifiers that are not among the names.
func (y *styler) freeKey(names []string) *cfg.Node {
	x := y.Exprs
	letters := []regular.Range{{Lo: 'A', Hi: 'Z'}, {Lo: '_', Hi: '_'}, {Lo: 'a', Hi: 'z'}}
	letterOrDigit := x.Class(append(letters, regular.Range{Lo: '0', Hi: '9'})...)
	identifier := x.Concat(x.Class(letters...), x.Repeat(letterOrDigit, 0, regular.Unbounded))
	return cfg.Text(x.And(identifier, x.Not(x.OneOf(names)), y.free(spellings(y.node.Excludes), nil)))
}

func (y *styler) array(a *normal.Array) *cfg.Node {
	plain, ok := a.Plain()
	if !ok {
		y.refuse(refusal.Unsupported, y.result.Pointer(a.ID),
			"outside JSON, an array cannot have unique items, or count the items that match something")
	}
	if y.err != nil {
		return cfg.Choice()
	}
	// Build the list from its end. rest is what may follow the item at index i.
	rest := cfg.Sequence()
	for i, item := range slices.Backward(plain.Items) {
		entry := y.entry(y.item, item, "", nil)
		if i == len(plain.Items)-1 { // it stands for all later items too
			most := plain.Max
			if most != normal.Unbounded {
				most -= i + 1
			}
			rest = cfg.Repeat(y.later(entry), max(plain.Min-i-1, 0), most)
		}
		if i > 0 {
			entry = y.later(entry)
		}
		rest = cfg.Sequence(entry, rest)
		if i >= plain.Min {
			rest = cfg.Repeat(rest, 0, 1)
		}
	}
	return rest
}

// entry lowers a value in its wrapper, and the blanks after it. If freeKey is not nil, it stands for the key.
func (y *styler) entry(w wrapper, v *normal.Value, key string, freeKey *cfg.Node) *cfg.Node {
	namesType := y.types != nil // so each kind has an opening of its own
	var alternatives []*cfg.Node
	for _, kind := range y.kinds() {
		body := y.body(v, kind)
		if body == nil {
			continue
		}
		if namesType {
			body = cfg.Sequence(y.opening(w, y.types[kind], key, freeKey), body)
		}
		alternatives = append(alternatives, body)
	}
	closing := y.literal(strings.Replace(w.close, keyPlaceholder, key, 1))
	entry := cfg.Sequence(either(alternatives...), closing, y.blanks)
	if namesType {
		return entry
	}
	return cfg.Sequence(y.opening(w, "", key, freeKey), entry)
}

// opening lowers what comes before a value, with its placeholders filled.
func (y *styler) opening(w wrapper, typeName, key string, freeKey *cfg.Node) *cfg.Node {
	var parts []*cfg.Node
	for i, text := range w.open {
		if i > 0 {
			parts = append(parts, y.blanks)
		}
		text = strings.Replace(text, typePlaceholder, typeName, 1)
		if before, after, found := strings.Cut(text, keyPlaceholder); found && freeKey != nil {
			parts = append(parts, y.literal(before), freeKey, y.literal(after))
		} else {
			parts = append(parts, y.literal(strings.Replace(text, keyPlaceholder, key, 1)))
		}
	}
	return cfg.Sequence(parts...)
}

// body lowers the part of a value that has one of the style's kinds. It returns nil if that part is empty.
func (y *styler) body(v *normal.Value, kind schema.Types) *cfg.Node {
	if known := y.bodies[typedValue{v, kind}]; known != nil {
		return known
	}
	part := v.Only(kind)
	var body *cfg.Node
	switch {
	case part.IsEmpty():
		return nil
	case kind == schema.String:
		body = y.rawString(part)
	case y.nested && kind&scalars == 0:
		return y.container(v, kind)
	case y.padded:
		body = cfg.Sequence(y.blanks, cfg.Normalized(part, y.options), y.blanks)
	default:
		body = cfg.Normalized(part, y.options)
	}
	y.bodies[typedValue{v, kind}] = body
	return body
}

// rawString lowers the strings of a value, written without escapes.
func (y *styler) rawString(v *normal.Value) *cfg.Node {
	x := y.Exprs
	var listed []string
	for _, spelled := range v.ListedStrings() {
		listed = append(listed, unquote(spelled))
	}
	var alternatives []*regular.Expr
	if len(listed) > 0 {
		alternatives = append(alternatives, x.OneOf(listed))
	}
	for _, t := range v.Texts {
		alternatives = append(alternatives, t.AsExpr(x))
	}
	valid := x.Or(alternatives...)

	banned := append(spellings(y.node.Excludes), y.terminator)
	free := y.free(banned, Overlaps([]string{y.terminator}, y.terminator))
	text := &cfg.Node{Op: cfg.OpText, Text: x.And(valid, free), Place: refusal.At(y.node.Schema.pointer)}
	if y.quote != "" {
		return cfg.Sequence(y.literal(y.quote), text, y.literal(y.quote))
	}
	if !y.trimsNewlines || valid == x.Anything() {
		return text
	}
	// The reader of the call strips the newlines, so they must not help to meet the schema.
	newline := x.Literal("\n")
	text.Text = x.And(text.Text, x.Not(x.Concat(newline, x.Anything())), x.Not(x.Concat(x.Anything(), newline)))
	pad := cfg.Text(x.Repeat(newline, 0, 1))
	return cfg.Sequence(pad, text, pad)
}
