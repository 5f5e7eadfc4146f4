package schemafile

import (
	"slices"
	"strconv"

	"logitgate/internal/spec/jsonvalue"
)

// A location says where a value is. Value.Pointer searches for it, which is too slow when most values
// get a message.
type location struct {
	name     string // in its parent
	position int    // in the text, counted in values
}

func (f *File) index(v *jsonvalue.Value, name string) {
	f.locations[v] = location{name, len(f.locations)}
	for i, item := range v.Items {
		f.index(item, strconv.Itoa(i))
	}
	for _, member := range v.Members {
		f.index(member.Value, member.Name)
	}
}

// Pointer returns the JSON pointer of a value of the file.
func (f *File) Pointer(v *jsonvalue.Value) string {
	var tokens []string
	for ; v.Parent != nil; v = v.Parent {
		tokens = append(tokens, f.Name(v))
	}
	slices.Reverse(tokens)
	return jsonvalue.PointerTo("", tokens...)
}

// Name returns the key or the index that a value has in its parent.
func (f *File) Name(v *jsonvalue.Value) string { return f.locations[v].name }

// Position orders the values of the file as its text does.
func (f *File) Position(v *jsonvalue.Value) int { return f.locations[v].position }
