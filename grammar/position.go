package grammar

import (
	"strings"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// A JSONPosition follows an output as a Matcher does, and also tells where in JSON the output stands. It is an
// immutable value. An output may hold any number of JSON documents, with reasoning or prose around them.
//
// For a JSON Schema, the position is read from the matcher's own state. Other grammars may spell JSON as plain
// text, as they do the {"name": ..., "arguments": ...} around a tool's arguments. For those, the matcher tells
// where a document begins, and the JSON machine of the schema `true` reads it from there. Arguments in
// another style, such as <parameter=key>value</parameter>, count as the JSON that they stand for.
type JSONPosition struct {
	matcher    Matcher
	document   jsonmachine.State      // the zero value outside a document
	escaped    int                    // how many bytes of an unfinished escape have been read
	transcript jsonmachine.Transcript // of arguments in another style
}

// A JSONRole is the part that one byte of an output plays.
type JSONRole int

// The roles. A scalar is a value that is a string, a number, true, false or null.
const (
	NotJSON        JSONRole = iota // outside any document, or the byte at which text stops being JSON
	Punctuation                    // a comma, a colon or a blank within a container
	KeyStart                       // the opening quote of a key
	KeyByte                        // any later byte of a key, up to its closing quote
	ScalarStart                    // the first byte of a scalar
	ScalarByte                     // any later byte of a scalar
	ContainerStart                 // [ or {
	ContainerEnd                   // ] or }
)

// A JSONByte describes one byte of a token. In a style other than JSON it describes one byte of the JSON that the
// output stands for, and comes with the byte of a token that made it certain.
type JSONByte struct {
	Offset int // in the token's text, as Matcher.Text gives it
	Byte   byte
	Role   JSONRole
	// Boundary is set if a container begins or ends with the byte, or a scalar ends with it or just before it.
	Boundary bool

	awaited *[]*normal.Value // at a ScalarStart
}

// Members returns what Matcher.NextValue does for the scalar that begins with the byte.
func (b JSONByte) Members() []string {
	if b.awaited == nil {
		return nil
	}
	return membersOf(*b.awaited)
}

// JSONPosition returns the position of a matcher that has taken no token. Follow the output with its Advance.
func (m Matcher) JSONPosition() JSONPosition {
	document, _ := m.document()
	return JSONPosition{matcher: m, document: document}
}

func (m Matcher) document() (jsonmachine.State, bool) { return m.grammar.machine.document(m.state) }

// Matcher returns the matcher at the position.
func (p JSONPosition) Matcher() Matcher { return p.matcher }

// Metered returns the position with a meter, as Matcher.Metered does.
func (p JSONPosition) Metered(meter *Meter) JSONPosition {
	p.matcher = p.matcher.Metered(meter)
	return p
}

// Advance returns the position after a token. It calls visit, unless that is nil, for each of the token's bytes.
// A control token of the vocabulary has none, unless it is a style's markup. On an error, which is that of
// Matcher.Advance, it returns p. After ErrWorkBudget, what it has told visit is void.
func (p JSONPosition) Advance(token int32, visit func(JSONByte)) (JSONPosition, error) {
	matcher, err := p.matcher.Advance(token)
	if err != nil {
		return p, err
	}
	next := p
	next.matcher = matcher
	g := p.matcher.grammar
	text := p.matcher.Text(token)
	if g.styled && g.machine.names(token) {
		wasInObject := next.transcript.InObject()
		if err := next.transcribe(jsonmachine.Piece{Text: text, IsMarker: true}, p.matcher, matcher, 0, visit); err != nil {
			return p, err
		}
		if wasInObject || next.transcript.InObject() {
			return next, nil
		}
	}
	if g.compiler.vocabulary.IsControl(token) {
		return next, nil
	}
	at := p.matcher
	for i, b := range text {
		if g.styled && !g.machine.names(token) {
			from := at
			at, _ = from.AfterText(text[i : i+1])
			if err := next.transcribe(jsonmachine.Piece{Text: text[i : i+1]}, from, at, i, visit); err != nil {
				return p, err
			}
			if next.transcript.InObject() {
				continue
			}
		}
		before, after := p.step(next.document, text[:i], b)
		if matcher.exhausted() {
			break
		}
		described := next.pass(&before, &after, b, i)
		if visit == nil {
			continue
		}
		if described.Role == ScalarStart {
			matcher, _ := p.matcher.AfterText(text[:i])
			described.awaited = new(matcher.awaited())
		}
		visit(described)
	}
	if matcher.exhausted() { // it may have taken a byte for a refused one
		return p, ErrWorkBudget
	}
	return next, nil
}

// pass moves the document past a byte, given its state on each side, and describes the byte.
func (p *JSONPosition) pass(before, after *jsonmachine.State, b byte, offset int) JSONByte {
	described := describe(before, after, b)
	described.Offset = offset
	described.Byte = b
	p.escaped = escapedAfter(p.escaped, b, described.Role)
	p.document = *after
	return described
}

// transcribe reads a piece that leads from one matcher to another as a part of arguments in a style, if it may be one.
func (p *JSONPosition) transcribe(piece jsonmachine.Piece, from, to Matcher, offset int, visit func(JSONByte)) error {
	machine, anyJSON := from.grammar.machine, from.grammar.compiler.anyJSON()
	piece.Begins, _ = machine.styles(from.state)
	_, piece.Outside = machine.styles(to.state)
	give := func(b byte, awaited []*normal.Value) {
		before := p.document
		if outside(&before) {
			before = anyJSON.Start()
		}
		after := before
		if !anyJSON.Skim(&after, b) {
			after = jsonmachine.State{}
		}
		described := p.pass(&before, &after, b, offset)
		if described.Role == ScalarStart {
			described.awaited = &awaited
		}
		if visit != nil {
			visit(described)
		}
	}
	var err error
	p.transcript, err = p.transcript.Read(piece, from.effort.OrNew(), give)
	return err
}

// step returns the state of the document on each side of b. The bytes of earlier lie between p and b, and have
// led to current.
func (p JSONPosition) step(current jsonmachine.State, earlier []byte, b byte) (before, after jsonmachine.State) {
	if _, own := p.matcher.document(); own {
		matcher, _ := p.matcher.AfterText(earlier)
		matcher, _ = matcher.AfterText([]byte{b})
		after, _ = matcher.document()
		return current, after
	}
	anyJSON := p.matcher.grammar.compiler.anyJSON()
	before = current
	if outside(&before) && p.beginsDocument(earlier, b) {
		before = anyJSON.Start()
	}
	after = before
	if outside(&before) || !anyJSON.Skim(&after, b) {
		return before, jsonmachine.State{}
	}
	return before, after
}

// outside reports whether no document has begun, or the last one has ended.
func outside(document *jsonmachine.State) bool {
	return *document == jsonmachine.State{} || document.Ended()
}

// beginsDocument reports whether b, after the bytes of earlier, begins JSON. Reasoning and prose may have the
// same bytes, so it goes by what else the grammar allows there.
func (p JSONPosition) beginsDocument(earlier []byte, b byte) bool {
	if strings.IndexByte(`{["-0123456789tfn`, b) < 0 {
		return false
	}
	before, _ := p.matcher.AfterText(earlier)
	after, ok := before.AfterText([]byte{b})
	if !ok || after.takesAny("\x01") { // only free text has control characters
		return false
	}
	if len(before.awaited()) > 0 {
		return true
	}
	// No schema begins here, but the grammar may spell an object, or a list of them, itself.
	return b == '{' && after.takesAny(`"`+leaf.Blanks) || b == '[' && after.takesAny("{")
}

// takesAny reports whether one of the bytes may come next.
func (m Matcher) takesAny(bytes string) bool {
	for i := range len(bytes) {
		if _, ok := m.AfterText([]byte{bytes[i]}); ok {
			return true
		}
	}
	return false
}

// describe tells what b is from the states of the document on each side of it.
func describe(before, after *jsonmachine.State, b byte) JSONByte {
	if *after == (jsonmachine.State{}) {
		return JSONByte{Role: NotJSON, Boundary: before.InValue()}
	}
	described := JSONByte{Boundary: before.InValue() && !after.InValue() || before.Nesting() != after.Nesting()}
	switch {
	case after.Nesting() > before.Nesting():
		described.Role = ContainerStart
	case after.Nesting() < before.Nesting():
		described.Role = ContainerEnd
	case before.InKey():
		described.Role = KeyByte
	case after.InKey():
		described.Role = KeyStart
	case before.InValue() && !before.EndsNumber(b):
		described.Role = ScalarByte
	case after.InValue():
		described.Role = ScalarStart
	case after.Nesting() > 0:
		described.Role = Punctuation
	}
	return described
}

// longEscape stands for every \u escape, and its first byte for the start of any escape.
const longEscape = `\u0000`

// escapedAfter returns how many bytes of an unfinished escape have been read after b, given that many before it.
func escapedAfter(escaped int, b byte, role JSONRole) int {
	if role != KeyByte && role != ScalarByte {
		return 0
	}
	if escaped < len(`\u`) && b != longEscape[escaped] {
		return 0
	}
	return (escaped + 1) % len(longEscape)
}

// current returns the state of the open document, or else that of one which a schema lets begin here.
func (p JSONPosition) current() (_ jsonmachine.State, ok bool) {
	if !outside(&p.document) {
		return p.document, true
	}
	if len(p.matcher.awaited()) > 0 {
		return p.matcher.grammar.compiler.anyJSON().Start(), true
	}
	return jsonmachine.State{}, false
}

// AwaitsValue reports whether a value may begin here, by JSON's syntax within a document and by the grammar
// outside one.
func (p JSONPosition) AwaitsValue() bool {
	document, ok := p.current()
	return ok && document.AwaitsValue()
}

// InScalar reports whether a scalar has begun and not ended.
func (p JSONPosition) InScalar() bool { return p.document.InValue() }

// InNumber reports whether that scalar is a number. A number ends only at the first byte that is no part of it.
func (p JSONPosition) InNumber() bool { return p.document.InNumber() }

// Depth returns the number of open arrays and objects.
func (p JSONPosition) Depth() int {
	if outside(&p.document) {
		return 0
	}
	return p.document.Nesting()
}

// A JSONSyntax is a kind of position in JSON, with the grammar set aside. It tells what a text would be there,
// even one that the grammar forbids.
type JSONSyntax struct {
	stub    string
	anyJSON *jsonmachine.Machine
	state   jsonmachine.State // after stub
}

// Syntax returns the kind of the position. There is none where no document is open and no schema's value may begin.
func (p JSONPosition) Syntax() (_ JSONSyntax, ok bool) {
	document, ok := p.current()
	if !ok {
		return JSONSyntax{}, false
	}
	anyJSON := p.matcher.grammar.compiler.anyJSON()
	syntax := JSONSyntax{stub: document.Stub() + longEscape[:p.escaped], anyJSON: anyJSON, state: anyJSON.Start()}
	for i := range len(syntax.stub) {
		anyJSON.Skim(&syntax.state, syntax.stub[i])
	}
	return syntax, true
}

// String returns a short start of a JSON text that ends at this kind of position, such as {"":" for the inside of
// an object's string. There are fewer than a hundred, and ValuePart depends on nothing else, so it serves as a key.
func (s JSONSyntax) String() string { return s.stub }

// A ValuePart is the part of a text, from From up to To, that lies in one value. For a container it is the
// opening bracket.
type ValuePart struct {
	From, To   int
	EndsNumber bool // the byte at To is the first after a number
}

// ValuePart finds the part of a text that lies in the open scalar, or else in the next value. There is none if
// the text stops being JSON before the end of that part, or first closes the container, or reaches no value.
func (s JSONSyntax) ValuePart(text []byte) (part ValuePart, ok bool) {
	after := s.state
	for i, b := range text {
		before := after
		if before.EndsNumber(b) {
			return ValuePart{From: part.From, To: i, EndsNumber: true}, strings.IndexByte(",]}"+leaf.Blanks, b) >= 0
		}
		if !s.anyJSON.Skim(&after, b) {
			return ValuePart{}, false
		}
		switch described := describe(&before, &after, b); {
		case described.Role == ContainerEnd:
			return ValuePart{}, false
		case described.Role == ContainerStart:
			return ValuePart{From: i, To: i + 1}, true
		case described.Role == ScalarStart:
			part.From = i
		case described.Boundary:
			return ValuePart{From: part.From, To: i + 1}, true
		}
	}
	return ValuePart{From: part.From, To: len(text)}, after.InValue()
}

// newAnyJSON compiles the schema that every value satisfies.
func (c *Compiler) newAnyJSON() *jsonmachine.Machine {
	document, err := schema.ParseLiterally("true")
	if err != nil {
		panic(err)
	}
	options := cfg.JSONOptions{Order: normal.AnyOrder, Open: true}
	compiled, err := c.compileSchema(&cfg.Builder{Exprs: c.shared.Leaves.Exprs}, cfg.JSON(document, options, refusal.Place{}), false)
	if err != nil {
		panic(err)
	}
	return compiled.machine
}
