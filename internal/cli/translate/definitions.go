package translate

import (
	"cmp"
	"strconv"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schemafile"
)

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
		d.members = append(d.members, jsonvalue.Member{Name: name, Value: nil})
		body := write()
		d.members[at].Value = body
	}
	return jsonvalue.NewString("#/$defs/" + d.names[key])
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
		root.Set("$defs", jsonvalue.NewObjectOf(d.members))
	}
	return root
}
