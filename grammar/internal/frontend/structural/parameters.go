package structural

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// anything is the schema of a value that none describes.
var anything = &schema.Schema{Types: schema.AnyType}

// A styler lowers one schema in a style other than JSON.
type styler struct {
	*lowerer
	*style
	node     *Node
	options  cfg.JSONOptions
	blanks   *cfg.Node
	bodies   map[part]*cfg.Node
	texts    map[polar]*regular.Expr
	possible map[*schema.Schema]schema.Types
	depth    int
	values   int // JSON values lowered so far
}

// A part is the values of a schema that have some types.
type part struct {
	schema *schema.Schema
	types  schema.Types
}

func (l *lowerer) parameters(n *Node, options cfg.JSONOptions, blanks int) *cfg.Node {
	blank := l.Exprs.Class(regular.Range{Lo: '\t', Hi: '\n'}, regular.Range{Lo: '\r', Hi: '\r'}, regular.Range{Lo: ' ', Hi: ' '})
	y := styler{
		lowerer: l, style: styles[n.Style], node: n, options: options, blanks: cfg.Text(l.Exprs.Repeat(blank, 0, blanks)),
		bodies: map[part]*cfg.Node{}, texts: map[polar]*regular.Expr{}, possible: map[*schema.Schema]schema.Types{},
	}
	if !options.Open && n.Schema.Root.IsFreeForm() { // these styles are for a tool's parameters
		return y.enclose("{", cfg.Sequence(), "}")
	}
	return y.container(n.Schema.Root, schema.Object)
}

func (y *styler) refuse(cause refusal.Cause, s *schema.Schema, format string, args ...any) {
	if y.err == nil {
		y.err = &refusal.Error{Place: refusal.At(y.node.Schema.pointer + s.Pointer()), Cause: cause, Message: fmt.Sprintf(format, args...)}
	}
}

// container lowers the objects or the arrays of a schema.
func (y *styler) container(s *schema.Schema, kind schema.Types) *cfg.Node {
	if known := y.bodies[part{s, kind}]; known != nil {
		return known
	}
	if !y.enter(s) {
		return cfg.Choice()
	}
	defer y.leave()
	rule := cfg.Rule()
	y.bodies[part{s, kind}] = rule
	branches, simple := y.branches(s, kind)
	switch {
	case y.typesOf(s)&kind == 0:
		rule.Define(cfg.Choice())
	case !simple:
		var parts []*cfg.Node
		for _, branch := range branches {
			parts = append(parts, y.container(branch, kind))
		}
		rule.Define(either(parts...))
	case kind == schema.Object:
		rule.Define(y.enclose("{", y.object(s), "}"))
	default:
		rule.Define(y.enclose("[", y.array(s), "]"))
	}
	return rule
}

// branches returns the schemas of which s is the union, for values of one kind, unless its own keywords say all.
func (y *styler) branches(s *schema.Schema, kind schema.Types) (branches []*schema.Schema, simple bool) {
	if y.typesOf(s)&kind == 0 {
		return nil, true
	}
	var unions [][]*schema.Schema
	for _, sub := range conjuncts(s) {
		unions = append(unions, []*schema.Schema{sub})
	}
	if s.AnyOf != nil {
		unions = append(unions, s.AnyOf)
	}
	oneOf := slices.DeleteFunc(slices.Clone(s.OneOf), func(sub *schema.Schema) bool { return y.typesOf(sub)&kind == 0 })
	if s.OneOf != nil {
		unions = append(unions, oneOf)
	}
	own := kind == schema.Object && s.Objects != nil || kind == schema.Array && s.Arrays != nil
	if s.Enum != nil || s.Not != nil || s.If != nil || len(oneOf) > 1 || len(unions) > 1 || own && len(unions) > 0 {
		y.refuse(refusal.Unsupported, s, "outside JSON, an object or array cannot have enum, const, not, if or oneOf, "+
			"or $ref, allOf or anyOf beside other keywords")
	}
	return slices.Concat(unions...), len(unions) == 0
}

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

func (y *styler) object(s *schema.Schema) *cfg.Node {
	o := s.Objects
	if o == nil {
		o = &schema.Objects{MaxProperties: schema.Unbounded}
	}
	if len(o.PatternProperties)+len(o.DependentRequired)+len(o.DependentSchemas) > 0 ||
		o.PropertyNames != nil || o.MinProperties > 0 || o.MaxProperties < schema.Unbounded {
		y.refuse(refusal.Unsupported, s, "outside JSON, an object can have only properties, required and additionalProperties")
	}
	others := anything
	if o.Additional != nil {
		others = o.Additional
	} else if o.Unevaluated != nil {
		others = o.Unevaluated
	}
	var names []string
	var list []parameter
	required := map[string]bool{}
	for _, name := range o.Required {
		required[name] = true
	}
	add := func(name string, value *schema.Schema) {
		entry := y.entry(y.member, value, name, nil)
		names, list = append(names, name), append(list, parameter{entry, y.later(entry), required[name]})
		delete(required, name)
	}
	for _, property := range o.Properties {
		add(property.Name, property.Schema)
	}
	for _, name := range o.Required {
		if required[name] {
			add(name, others)
		}
	}

	end := ending{none: cfg.Sequence(), some: cfg.Sequence()}
	closed := !y.options.Open && others == anything && len(o.Properties) > 0
	// A key that must come again in the closing tag cannot be free.
	if !closed && others.Types != 0 && !strings.Contains(y.member.close, "{key}") {
		entry := y.entry(y.member, others, "{key}", y.freeKey(names))
		end.some = cfg.Repeat(y.later(entry), 0, cfg.Unbounded)
		end.none = cfg.Repeat(cfg.Sequence(entry, end.some), 0, 1)
	}
	return arrange(list, y.options.Order, end)
}

func (y *styler) freeKey(declared []string) *cfg.Node {
	s := y.Exprs
	letters := []regular.Range{{Lo: 'A', Hi: 'Z'}, {Lo: '_', Hi: '_'}, {Lo: 'a', Hi: 'z'}}
	word := s.Concat(s.Class(letters...), s.Repeat(s.Class(append(letters, regular.Range{Lo: '0', Hi: '9'})...), 0, regular.Unbounded))
	return cfg.Text(s.And(word, s.Not(s.OneOf(declared)), y.free(spellings(y.node.Excludes), nil)))
}

func (y *styler) array(s *schema.Schema) *cfg.Node {
	a := s.Arrays
	if a == nil {
		a = &schema.Arrays{MaxItems: schema.Unbounded}
	}
	if len(a.PrefixItems) > 0 || a.Contains != nil || a.UniqueItems || a.Unevaluated != nil {
		y.refuse(refusal.Unsupported, s, "outside JSON, an array can have only items, minItems and maxItems")
	}
	items := anything
	if a.Items != nil {
		items = a.Items
	}
	if a.MinItems > a.MaxItems {
		return cfg.Choice()
	}
	if a.MaxItems == 0 {
		return cfg.Sequence()
	}
	more := a.MaxItems
	if more < schema.Unbounded {
		more--
	}
	entry := y.entry(y.item, items, "", nil)
	return cfg.Repeat(cfg.Sequence(entry, cfg.Repeat(y.later(entry), max(a.MinItems-1, 0), more)), min(a.MinItems, 1), 1)
}

// entry lowers a value in its wrapper, and the blanks after it. If freeKey is not nil, it stands for the key.
func (y *styler) entry(w wrapper, s *schema.Schema, key string, freeKey *cfg.Node) *cfg.Node {
	open := func(kind schema.Types) *cfg.Node {
		var parts []*cfg.Node
		for i, text := range w.open {
			if i > 0 {
				parts = append(parts, y.blanks)
			}
			text = strings.Replace(text, "{type}", y.types[kind], 1)
			if before, after, found := strings.Cut(text, "{key}"); found && freeKey != nil {
				parts = append(parts, y.literal(before), freeKey, y.literal(after))
			} else {
				parts = append(parts, y.literal(strings.Replace(text, "{key}", key, 1)))
			}
		}
		return cfg.Sequence(parts...)
	}
	var ways []*cfg.Node
	for _, kind := range y.kinds() {
		if types := y.typesOf(s) & withInteger(kind); types == 0 {
			continue
		} else if y.types == nil {
			ways = append(ways, y.body(s, kind, types))
		} else {
			ways = append(ways, cfg.Sequence(open(kind), y.body(s, kind, types)))
		}
	}
	entry := cfg.Sequence(either(ways...), y.literal(strings.Replace(w.close, "{key}", key, 1)), y.blanks)
	if y.types == nil {
		return cfg.Sequence(open(0), entry)
	}
	return entry
}

// body lowers the values of one kind, which have the given types.
func (y *styler) body(s *schema.Schema, kind, types schema.Types) *cfg.Node {
	if kind == schema.String {
		return y.rawString(s)
	}
	if y.nested && kind&scalars == 0 {
		return y.container(s, kind)
	}
	narrowed := *s
	narrowed.Types = types
	if types&schema.Number != 0 {
		narrowed.Types &^= schema.Integer
	}
	// Documents with one digest are lowered in the same steps, so a count names this part of them.
	y.values++
	name := fmt.Appendf(nil, "%x %d %s %v", y.node.Schema.Digest, y.values, y.member.open, y.options)
	document := &schema.Document{Root: &narrowed, Count: y.node.Schema.Count, Digest: sha256.Sum256(name)}
	value := y.json(y.node, document, y.options)
	if y.padded {
		return cfg.Sequence(y.blanks, value, y.blanks)
	}
	return value
}
