package receipt

import (
	"encoding/json"
	"strconv"
	"strings"

	pb "logitgate/proto/logitgate/v1"
)

// These keep a receipt's size in proportion to its output.
const (
	// maxPath is the longest path. A value below that has its container's.
	maxPath = 512
	// maxOptionBytes bounds the members that one receipt lists. Enums after that have none, and no splits.
	maxOptionBytes = 1 << 20
)

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// An outline is the values of an output, as far as it has been read.
type outline struct {
	fields      []*field
	containers  []*field // those that are open, outermost first
	scalar      *field   // the open one
	next        *field   // takes what is removed before a value begins
	documents   uint32
	optionBytes int
}

type field struct {
	index            *uint32 // in fields; nil until the value begins
	path             string
	document         uint32
	text             []byte
	structure, value removed
	enum             *pb.Enum

	key   []byte // an object's latest, as JSON text
	items int
}

func (o *outline) container() *field {
	if len(o.containers) == 0 {
		return nil
	}
	return o.containers[len(o.containers)-1]
}

func (o *outline) openOrNext() *field {
	if o.scalar != nil {
		return o.scalar
	}
	if o.next == nil {
		o.next = new(field)
	}
	return o.next
}

// owner returns the field that a place belongs to, or nil outside JSON.
func (o *outline) owner(at place) *field {
	if o.scalar != nil || at.entered().awaitsValue() {
		return o.openOrNext()
	}
	return o.container()
}

// follow takes one byte of the token that is read at a place. It returns the field that begins there, if any.
func (o *outline) follow(at place, text []byte, i int, r role, boundary bool) (begun *field) {
	switch r {
	case keyStart:
		o.container().key = []byte{text[i]}
	case keyByte:
		o.container().key = append(o.container().key, text[i])
	case scalarStart:
		before, _ := at.matcher.AfterText(text[:i])
		members, _ := before.NextValue()
		begun = o.begin(members)
		o.scalar = begun
		begun.text = []byte{text[i]}
	case scalarByte:
		o.scalar.text = append(o.scalar.text, text[i])
	case opening:
		begun = o.begin(nil)
		o.containers = append(o.containers, begun)
	case closing:
		o.giveUpNext()
		o.containers = o.containers[:len(o.containers)-1]
	case notJSON:
		o.giveUpNext()
		o.containers = nil
	}
	if boundary {
		o.scalar = nil
	}
	return begun
}

// begin gives the next value its place in the output.
func (o *outline) begin(members []string) *field {
	f := o.openOrNext()
	f.index = new(uint32(len(o.fields)))
	o.fields = append(o.fields, f)
	o.next = nil
	if parent := o.container(); parent == nil {
		f.document = o.documents
		o.documents++
	} else {
		f.document, f.path = parent.document, parent.nextPath()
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

func (f *field) nextPath() string {
	name := strconv.Itoa(f.items)
	f.items++
	if f.key != nil && json.Unmarshal(f.key, &name) != nil {
		return f.path
	}
	if path := f.path + "/" + pointerEscapes.Replace(name); len(path) <= maxPath {
		return path
	}
	return f.path
}

// giveUpNext charges the container for a value that never came, as when an array closes for want of a member.
func (o *outline) giveUpNext() {
	if parent := o.container(); parent != nil && o.next != nil {
		parent.structure.add(o.next.structure)
		parent.value.add(o.next.value)
		o.next.index = parent.index
	}
	o.next = nil
}

// finish gives a field to the value before which the output broke off.
func (o *outline) finish(at place) {
	if o.next != nil && at.entered().awaitsValue() {
		members, _ := at.matcher.NextValue()
		o.begin(members)
	}
	o.giveUpNext()
}
