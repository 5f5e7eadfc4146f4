// Package outlook describes the ways in which an output can go on from one state, for a caller that guesses the next
// text. The machines fill an Outlook in.
//
// It is a sketch, and no mask depends on it: it may lack ways, and the grammar may refuse one that it has.
package outlook

// MaxWays bounds the ways of an Outlook. The rest are left out.
const MaxWays = 48

// MaxName bounds the bytes of a way's name, which a caller reads many times and pays nothing for.
const MaxName = 64

// A Role says what a way does.
type Role uint8

// The roles.
const (
	Markup     Role = iota // fixed text that says nothing of the data, such as a colon
	Marker                 // a token that the grammar names
	Reasoning              // the marker that opens the model's reasoning
	More                   // leads to one more key or item
	Close                  // ends an object or an array
	Key                    // the rest of a named key
	Member                 // the rest of a listed value, or of a text that a grammar spells out
	OpenString             // begins a string
	OpenList               // begins an object or an array
	Inside                 // bytes that a string's pattern demands
	EndString              // ends a string or a free key
	Characters             // text of the model's own, in a string or a free key; it has no Text
	Digits                 // the same in a number
	Prose                  // the same outside JSON
)

// IsFree reports whether the model writes text of its own.
func (r Role) IsFree() bool { return r >= Characters }

// A Way is a text with which an output can go on, up to the next point at which there is a choice.
type Way struct {
	Role Role
	Text []byte
	// Name is a key or a listed value from its start, as JSON spells it. For More it is the key whose turn has come, if any.
	Name string

	Required, Skipped bool // of that key; a skipped one is listed before another that has come
	Rare              bool // chat templates do not write it
}

// An Outlook is the ways from one state. Its memory is reused, so a Text is valid until the next Reset.
type Outlook struct {
	Ways []Way // keys in the order of their turns
	Left int   // how many listed values it has no room for

	Blanks    bool // may come before a way
	InJSON    bool // the state is in JSON or in a style, where blanks mean nothing
	Styled    bool // it is in the markup of a style
	Lines     bool // that style puts each value on a line of its own
	Escapes   bool // a string here has escapes
	InKey     bool
	Accepting bool // the output may end
	Reasons   bool // the model is reasoning
	Depth     int  // the open objects and arrays

	// For More, Close and Key in an object:
	Object  uint64 // tells it from the other objects of its grammar, and is never 0
	IsEmpty bool   // it has no named key yet
	InUnion bool   // it is one of several that the output may be in, so a key or its end may tell which

	texts []byte
}

// Reset empties the outlook.
func (o *Outlook) Reset() { *o = Outlook{Ways: o.Ways[:0], texts: o.texts[:0]} }

// IsFull reports whether there is no room for another way.
func (o *Outlook) IsFull() bool { return len(o.Ways) >= MaxWays }

// Write adds to the text of the way that is added next.
func (o *Outlook) Write(text string) { o.texts = append(o.texts, text...) }

// WriteOne is Write for one byte.
func (o *Outlook) WriteOne(b byte) { o.texts = append(o.texts, b) }

// Mark returns the point from which a way's text is written.
func (o *Outlook) Mark() int { return len(o.texts) }

// AddFrom adds a way whose text is all that was written since a mark, unless the outlook has one with that text.
func (o *Outlook) AddFrom(mark int, way Way) {
	way.Text = o.texts[mark:len(o.texts):len(o.texts)]
	way.Name = way.Name[:min(len(way.Name), MaxName)]
	for i := range o.Ways {
		if known := &o.Ways[i]; string(known.Text) == string(way.Text) && (len(way.Text) > 0 || known.Role == way.Role) {
			return
		}
	}
	if !o.IsFull() {
		o.Ways = append(o.Ways, way)
	}
}

// Add adds a way with a text.
func (o *Outlook) Add(text string, way Way) {
	mark := o.Mark()
	o.Write(text)
	o.AddFrom(mark, way)
}
