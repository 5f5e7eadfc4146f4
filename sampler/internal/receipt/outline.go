package receipt

import (
	"encoding/json"
	"strconv"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
	pb "logitgate/proto/logitgate/v1"
)

// These keep a receipt's size in proportion to its output.
const (
	// maxPath is the longest path. A value below that has its container's.
	maxPath = 512
	// maxOptionBytes bounds the members that one receipt lists. Enums after that have none, and no splits.
	maxOptionBytes = 1 << 20
)

// An outline is the JSON values of an output, as far as it has been read.
type outline struct {
	fields      []*field // in the order in which they begin
	containers  []*field // those that are open, outermost first
	scalar      *field   // the one that is open, if any
	next        *field   // a value that has not begun, but has already lost some mass
	documents   uint32   // how many have begun
	optionBytes int      // of all the enums' members so far
}

// A field is one JSON value, with what was removed from it.
type field struct {
	index            *uint32 // in the outline's fields; nil until the value begins
	path             string  // its JSON pointer
	document         uint32
	text             []byte // of a scalar
	structure, value removed
	wanted           []byte // its text with the likeliest blocked token
	enum             *pb.Enum

	// For a container:
	key   []byte // an object's latest, as JSON text
	items int    // how many values have begun in it
}

// container returns the innermost open one, or nil.
func (o *outline) container() *field {
	if len(o.containers) == 0 {
		return nil
	}
	return o.containers[len(o.containers)-1]
}

// openOrNext returns the open scalar, or else the value that comes next.
func (o *outline) openOrNext() *field {
	if o.scalar != nil {
		return o.scalar
	}
	if o.next == nil {
		o.next = new(field)
	}
	return o.next
}

// owner returns the field that a position belongs to, or nil outside JSON.
func (o *outline) owner(at grammar.JSONPosition) *field {
	if o.scalar != nil || at.AwaitsValue() {
		return o.openOrNext()
	}
	return o.container()
}

// follow takes one byte of the output. It returns the field that begins there, if any.
func (o *outline) follow(b grammar.JSONByte) (begun *field) {
	switch b.Role {
	case grammar.KeyStart:
		o.container().key = []byte{b.Byte}
	case grammar.KeyByte:
		o.container().key = append(o.container().key, b.Byte)
	case grammar.ScalarStart:
		begun = o.begin(b.Members())
		o.scalar = begun
		begun.text = []byte{b.Byte}
	case grammar.ScalarByte:
		o.scalar.text = append(o.scalar.text, b.Byte)
	case grammar.ContainerStart:
		begun = o.begin(nil)
		o.containers = append(o.containers, begun)
	case grammar.ContainerEnd:
		o.abandonNext()
		o.containers = o.containers[:len(o.containers)-1]
	case grammar.NotJSON:
		o.abandonNext()
		o.containers = nil
	}
	if b.Boundary {
		o.scalar = nil
	}
	return begun
}

// begin adds the next value to the outline. It has members if its schema is an enum.
func (o *outline) begin(members []string) *field {
	f := o.openOrNext()
	f.index = new(uint32(len(o.fields)))
	o.fields = append(o.fields, f)
	o.next = nil
	if parent := o.container(); parent == nil {
		f.document = o.documents
		o.documents++
	} else {
		f.document = parent.document
		f.path = parent.addChild()
	}
	if members != nil {
		f.enum = new(pb.Enum)
		for _, member := range members {
			o.optionBytes += len(member)
		}
		if o.optionBytes <= maxOptionBytes {
			f.enum.Options = members
		}
	}
	return f
}

// addChild counts one more value in a container, and returns that value's path.
func (f *field) addChild() (path string) {
	name := strconv.Itoa(f.items)
	f.items++
	if f.key != nil {
		if err := json.Unmarshal(f.key, &name); err != nil {
			return f.path
		}
	}
	path = jsonvalue.PointerTo(f.path, name)
	if len(path) > maxPath {
		return f.path
	}
	return path
}

// abandonNext charges the container for a value that never came, as when an array closes for want of a member.
func (o *outline) abandonNext() {
	if parent := o.container(); parent != nil && o.next != nil {
		parent.structure.add(o.next.structure)
		parent.value.add(o.next.value)
		o.next.index = parent.index // its spans then name the container
	}
	o.next = nil
}

// finish gives a field to the value before which the output broke off.
func (o *outline) finish(at grammar.JSONPosition) {
	if o.next != nil && at.AwaitsValue() {
		members, _ := at.Matcher().NextValue()
		o.begin(members)
	}
	o.abandonNext()
}
