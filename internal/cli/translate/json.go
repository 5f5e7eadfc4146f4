package translate

import (
	"cmp"
	"slices"
	"strconv"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

var (
	yes = &jsonvalue.Value{Kind: jsonvalue.True}
	no  = &jsonvalue.Value{Kind: jsonvalue.False}
)

func text(s string) *jsonvalue.Value { return &jsonvalue.Value{Kind: jsonvalue.String, Text: s} }

func number(s string) *jsonvalue.Value { return &jsonvalue.Value{Kind: jsonvalue.Number, Text: s} }

func count(n int) *jsonvalue.Value { return number(strconv.Itoa(n)) }

func array(items ...*jsonvalue.Value) *jsonvalue.Value {
	return &jsonvalue.Value{Kind: jsonvalue.Array, Items: items}
}

func texts(list []string) *jsonvalue.Value {
	v := array()
	for _, s := range list {
		v.Items = append(v.Items, text(s))
	}
	return v
}

func object(members ...jsonvalue.Member) *jsonvalue.Value {
	return &jsonvalue.Value{Kind: jsonvalue.Object, Members: members}
}

func member(name string, v *jsonvalue.Value) jsonvalue.Member {
	return jsonvalue.Member{Name: name, Value: v}
}

func indexOf(object *jsonvalue.Value, name string) int {
	return slices.IndexFunc(object.Members, func(m jsonvalue.Member) bool { return m.Name == name })
}

// set replaces or appends a member.
func set(object *jsonvalue.Value, name string, v *jsonvalue.Value) {
	if i := indexOf(object, name); i >= 0 {
		object.Members[i].Value = v
	} else {
		object.Members = append(object.Members, member(name, v))
	}
}

// describe puts a paragraph before an object's description.
func describe(object *jsonvalue.Value, paragraph string) {
	switch rest := object.GetText("description"); {
	case paragraph == "" || paragraph == rest:
	case rest == "":
		set(object, "description", text(paragraph))
	default:
		set(object, "description", text(paragraph+"\n\n"+rest))
	}
}

// sortLike puts the keywords of a schema in the order that its source has, and new ones last.
func sortLike(object, source *jsonvalue.Value) {
	ranks := make(map[string]int, len(source.Members))
	for i, m := range source.Members {
		ranks[m.Name] = i - len(source.Members)
	}
	slices.SortStableFunc(object.Members, func(a, b jsonvalue.Member) int { return cmp.Compare(ranks[a.Name], ranks[b.Name]) })
}

var typeNames = []struct {
	name  string
	types schema.Types
}{
	{"object", schema.Object}, {"array", schema.Array}, {"string", schema.String}, {"number", schema.Number},
	{"integer", schema.Integer}, {"boolean", schema.Boolean}, {"null", schema.Null},
}

// typeValue returns the value of the keyword type.
func typeValue(types schema.Types) *jsonvalue.Value {
	names := array()
	for _, t := range typeNames {
		if types&t.types != 0 {
			names.Items = append(names.Items, text(t.name))
		}
	}
	if len(names.Items) == 1 {
		return names.Items[0]
	}
	return names
}

// weight is about how many lines a value takes when written.
func weight(v *jsonvalue.Value) int {
	const bytesPerLine = 64
	lines := 1 + len(v.Text)/bytesPerLine
	for _, item := range v.Items {
		lines += weight(item)
	}
	for _, m := range v.Members {
		lines += len(m.Name)/bytesPerLine + weight(m.Value)
	}
	return lines
}

// definitions gathers the $defs of a result, in order of first mention.
type definitions struct {
	file    *schemafile.File
	root    *jsonvalue.Value // in the source
	members []jsonvalue.Member
	names   map[any]string
	taken   map[string]bool
	repeats map[string]int
}

func (t *translator) newDefinitions(root *jsonvalue.Value) *definitions {
	return &definitions{file: t.file, root: root, names: map[any]string{}, taken: map[string]bool{}, repeats: map[string]int{}}
}

// ref returns the reference to a definition. At its first mention it names it after its source, and writes it.
func (d *definitions) ref(key any, source *jsonvalue.Value, write func() *jsonvalue.Value) *jsonvalue.Value {
	if d.names[key] == "" {
		name := d.freeName(source)
		d.names[key] = name
		d.taken[name] = true
		at := len(d.members)
		d.members = append(d.members, member(name, nil))
		body := write()
		d.members[at].Value = body
	}
	return text("#/$defs/" + d.names[key])
}

func (d *definitions) freeName(source *jsonvalue.Value) string {
	base := "Root"
	if source != d.root {
		base = cmp.Or(notInPlainNames.ReplaceAllString(d.file.Name(source), "_"), "_")
	}
	name := base
	for d.taken[name] {
		d.repeats[base]++
		name = base + "_" + strconv.Itoa(1+d.repeats[base])
	}
	return name
}

func (d *definitions) addTo(root *jsonvalue.Value) *jsonvalue.Value {
	if len(d.members) > 0 {
		set(root, "$defs", object(d.members...))
	}
	return root
}
