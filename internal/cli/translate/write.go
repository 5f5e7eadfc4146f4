package translate

import (
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// maxRepeated is the most lines that a shared node may have and still be written out at each use.
const maxRepeated = 40

// A writer turns a graph into JSON.
type writer struct {
	*translator
	defs     *definitions
	isRoot   map[*node]bool // the root, and what it only leads to
	defined  map[*node]bool // those that go under $defs
	lines    map[*node]int  // 0 while a node is being measured
	nullable map[*node]bool
}

func (t *translator) write(root *node, source *jsonvalue.Value) *jsonvalue.Value {
	w := writer{
		translator: t, defs: t.newDefinitions(source),
		isRoot: map[*node]bool{root: true}, defined: map[*node]bool{}, lines: map[*node]int{}, nullable: map[*node]bool{},
	}
	for n := root; len(n.branches) == 1; n = n.branches[0] {
		w.isRoot[n.branches[0]] = true
	}
	w.measure(root)
	return w.defs.addTo(w.body(root))
}

// measure returns about how many lines a use of n takes, and decides which nodes go under $defs.
func (w *writer) measure(n *node) int {
	lines, seen := w.lines[n]
	if !seen {
		w.lines[n] = 0
		own := jsonvalue.NewObjectOf(slices.Concat(n.annotations, n.hints, n.keywords))
		lines = weight(jsonvalue.NewString(n.description)) + weight(own)
		for _, child := range n.children(true) {
			lines += w.measure(child)
		}
		w.lines[n] = lines
	}
	closesCycle := seen && lines == 0
	if n.referred || closesCycle || seen && lines > maxRepeated {
		w.defined[n] = true
	}
	if w.defined[n] {
		return 1
	}
	return lines
}

// use returns n, or a reference to it.
func (w *writer) use(n *node) *jsonvalue.Value {
	switch {
	case w.isRoot[n]:
		return jsonvalue.NewObject("$ref", "#")
	case w.defined[n]:
		return jsonvalue.NewObject("$ref", w.defs.ref(n, n.source, func() *jsonvalue.Value { return w.body(n) }))
	}
	return w.body(n)
}

// body writes n itself, with its annotations.
func (w *writer) body(n *node) *jsonvalue.Value {
	var v *jsonvalue.Value
	switch {
	case len(n.branches) == 0:
		v = w.simple(n)
	case len(n.branches) == 1 && w.isRoot[n]:
		v = w.body(n.branches[0])
	default:
		v = w.union(n.branches)
	}
	if v.Get("$ref") != nil && w.bareRefs && (len(n.annotations)+len(n.hints) > 0 || n.description != "") {
		v = jsonvalue.NewObject("anyOf", jsonvalue.NewArray(v))
	}
	for _, annotation := range n.annotations {
		v.Set(annotation.Name, annotation.Value)
	}
	if len(n.hints) > 0 {
		describe(v, "Also: "+jsonvalue.NewObjectOf(n.hints).Compact())
	}
	describe(v, n.description)
	if n.source != nil {
		sortLike(v, n.source)
	}
	return v
}

// union writes branches as one flat anyOf, in which no small branch comes twice.
func (w *writer) union(branches []*node) *jsonvalue.Value {
	var values []*jsonvalue.Value
	for _, branch := range branches {
		v := w.use(branch)
		if inner := v.Get("anyOf"); inner != nil && len(v.Members) == 1 {
			values = append(values, inner.Items...)
		} else {
			values = append(values, v)
		}
	}
	seen := map[string]bool{}
	if len(values) > 1 {
		values = slices.DeleteFunc(values, func(v *jsonvalue.Value) bool {
			if weight(v) > maxRepeated {
				return false
			}
			written := v.Compact()
			repeated := seen[written]
			seen[written] = true
			return repeated
		})
	}
	if len(values) == 1 {
		return values[0]
	}
	return jsonvalue.NewObject("anyOf", jsonvalue.NewArray(values...))
}

// simple writes a node that has no branches.
func (w *writer) simple(n *node) *jsonvalue.Value {
	v := jsonvalue.NewObject()
	if !n.untyped {
		v.Set("type", typeValue(n.types))
	}
	if len(n.prefix) > 0 {
		prefix := jsonvalue.NewArray()
		for _, item := range n.prefix {
			prefix.Items = append(prefix.Items, w.use(item))
		}
		v.Set("prefixItems", prefix)
	}
	if n.items != nil {
		v.Set("items", w.use(n.items))
	}
	v.Members = append(v.Members, n.keywords...)
	if n.types&schema.Object != 0 && !n.untyped {
		w.addProperties(v, n)
	}
	return v
}

func (w *writer) addProperties(v *jsonvalue.Value, n *node) {
	properties, required := jsonvalue.NewObject(), jsonvalue.NewArray()
	for _, p := range n.properties {
		value := w.use(p.value)
		if w.allRequired && !p.required && !w.allowsNull(p.value) {
			value = orNull(value)
		}
		properties.Add(p.name, value)
		if p.required || w.allRequired {
			required.Items = append(required.Items, jsonvalue.NewString(p.name))
		}
	}
	if n.closed || len(n.properties) > 0 {
		v.Set("properties", properties)
	}
	if w.allRequired || len(required.Items) > 0 {
		v.Set("required", required)
	}
	if n.closed {
		v.Set("additionalProperties", jsonvalue.NewBool(false))
	} else if n.additional != nil {
		additional := w.use(n.additional)
		if len(additional.Members) == 0 {
			additional = jsonvalue.NewBool(true)
		}
		v.Set("additionalProperties", additional)
	}
}

func (w *writer) allowsNull(n *node) bool {
	allows, known := w.nullable[n]
	if !known {
		allows = n.types&schema.Null != 0 || slices.ContainsFunc(n.branches, w.allowsNull)
		w.nullable[n] = allows
	}
	return allows
}

// orNull adds null to what a written schema allows.
func orNull(v *jsonvalue.Value) *jsonvalue.Value {
	null := jsonvalue.NewObject("type", "null")
	switch types := v.Get("type"); {
	case v.Get("anyOf") != nil:
		v.Set("anyOf", jsonvalue.NewArray(append(v.Get("anyOf").Items, null)...))
	case types == nil || v.Get("enum") != nil || v.Get("const") != nil:
		// Adding null to the type would not be enough. The annotations stay outside the new anyOf.
		outer, inner := jsonvalue.NewObject(), jsonvalue.NewObject()
		for _, m := range v.Members {
			if schema.Annotates(m.Name) {
				outer.Set(m.Name, m.Value)
			} else {
				inner.Set(m.Name, m.Value)
			}
		}
		outer.Set("anyOf", jsonvalue.NewArray(inner, null))
		return outer
	case types.Kind == jsonvalue.String:
		v.Set("type", jsonvalue.NewArray(types, jsonvalue.NewString("null")))
	default:
		v.Set("type", jsonvalue.NewArray(append(types.Items, jsonvalue.NewString("null"))...))
	}
	return v
}
