package jsonmachine

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"logitgate/grammar/internal/lowered/style"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/internal/spec/schema"
)

// This file turns a style into its route: a graph that reads the style's text, and writes the JSON that it stands for.
// In qwen_xml a member with a string goes like this, where the JSON is in brackets:
//
//	[,"]  <parameter=  key  [":]  >  ["]  string  ["]  </parameter>
//
// An edge writes its JSON before the text that spells it is read. So the schema has its say at the first byte of any
// markup, and whatever markup has begun can be finished.

// A route is the points of one style. It knows nothing of any schema.
type route struct {
	blankBytes trie.ByteSet // that may stand in the style's own gaps

	points []*point // by ID

	start, end *point
	closed     *point // after an array or an object inside the outermost one

	// These serve token budgets.
	stretch      float64 // see Machine.markupStretch
	longestEntry int     // the most markup around one value
	repeatsKeys  bool    // closing tags have the key again
}

// A point is a place in a route. The text goes on with a byte that the point reads, or along one of its edges.
type point struct {
	id    pointID
	reads pointKind
	edges []edge

	mark         byte      // for readsMark
	next         *point    // after a byte
	afterNewline *point    // in place of next, if it is not nil
	spelling     leaf.Form // for readsString

	// These follow from the rest.
	takes  trie.ByteSet // a superset of the bytes that it reads
	leaves trie.ByteSet // the same for those that are read along its edges
	starts trie.ByteSet // both
	mayEnd bool         // edges alone lead from it to the end
}

// markup returns the bytes that must come from p on, up to the next point that is no mark.
func (p *point) markup() string {
	var text []byte
	for ; p.reads == readsMark; p = p.next {
		text = append(text, p.mark)
	}
	return string(text)
}

// A pointID is a point as a state holds it.
type pointID uint16

// inJSON is the point of a state that reads JSON as it is.
const inJSON pointID = 0

type pointKind uint8

const (
	readsNothing pointKind = iota
	readsMark              // one byte of markup
	readsBlanks
	readsString // the bytes of a string or a key, which stand for themselves
	readsNumber
	readsKeyAgain // the key of the innermost member, in its closing tag
)

// An edge leads to a point without reading a byte.
type edge struct {
	needs  schema.Types // if not 0, a value of one of these types must be able to begin
	does   action
	writes string
	to     *point
}

// An action is what an edge does before it writes. It may fail.
type action uint8

const (
	doesNothing action = iota
	endsNumber
	keepsKey // for its closing tag
	dropsKey // once all of it has been read again
	checksOutermost
	checksInObject
	checksInArray
)

// styleBlanks lacks the carriage return, which not every parser skips.
const styleBlanks = " \t\n"

// pythonEscapes pairs each escape that Python's repr and JSON's writers use with its JSON.
var pythonEscapes = [][2]string{
	{`\\`, `\\`}, {`\'`, `'`}, {`\"`, `\"`},
	{`\n`, `\n`}, {`\r`, `\r`}, {`\t`, `\t`}, {`\b`, `\b`}, {`\f`, `\f`}, {`\x00`, `\u0000`},
}

// routes has the route of each style, made on first use.
var routes = func() map[*style.Style]func() *route {
	all := map[*style.Style]func() *route{}
	for _, name := range style.Names() {
		s := style.Find(name)
		all[s] = sync.OnceValue(func() *route { return newRoute(s) })
	}
	return all
}()

// A router builds a route. Its methods take the point that a piece leads to, and return the way into that piece.
type router struct {
	*route
	*style.Style
	json              *point
	inObject, inArray *point // after the bracket of an inner container
}

func newRoute(s *style.Style) *route {
	r := router{route: &route{blankBytes: trie.SetOf(styleBlanks)}, Style: s}
	if s.OnlySpaces {
		r.blankBytes = trie.SetOf(" ")
	}
	r.json = r.fork()
	r.end = r.fork()
	r.closed = r.fork()
	r.inObject = r.fork()
	r.inArray = r.fork()

	outermost := r.fork()
	r.start = r.fork(edge{writes: "{", to: r.text(s.Outer.Object.Open, outermost)})
	r.closed.edges = []edge{{does: checksOutermost, to: r.container(s.Outer, schema.Object, outermost, r.end)}}
	r.measure(s.Outer)
	if s.Inner != nil {
		r.measure(s.Inner)
		r.closed.edges = append(r.closed.edges,
			edge{does: checksInObject, to: r.container(s.Inner, schema.Object, r.inObject, r.closed)},
			edge{does: checksInArray, to: r.container(s.Inner, schema.Array, r.inArray, r.closed)})
	}
	r.end.mayEnd = true
	for r.spreadStarts() {
	}
	return r.route
}

// spreadStarts carries starts and mayEnd one edge further back, and reports whether that changed any.
func (r *route) spreadStarts() (changed bool) {
	for _, p := range r.points {
		starts, mayEnd := p.starts, p.mayEnd
		for _, e := range p.edges {
			p.leaves.AddAll(&e.to.starts)
			p.mayEnd = p.mayEnd || e.to.mayEnd
		}
		p.starts = p.takes
		p.starts.AddAll(&p.leaves)
		changed = changed || p.starts != starts || p.mayEnd != mayEnd
	}
	return changed
}

// add gives a point its ID. Unless it says otherwise, it leads to itself.
func (r *route) add(p *point) *point {
	p.id = pointID(len(r.points))
	if p.next == nil {
		p.next = p
	}
	r.points = append(r.points, p)
	return p
}

func (r *route) fork(edges ...edge) *point { return r.add(&point{edges: edges}) }

func (r *route) blanks(edges ...edge) *point {
	return r.add(&point{reads: readsBlanks, takes: r.blankBytes, edges: edges})
}

// text reads markup, in which style.Blanks, style.Space and style.Key may stand.
func (r *route) text(text string, to *point) *point {
	for text != "" {
		if before, ok := strings.CutSuffix(text, style.Blanks); ok {
			to = r.blanks(edge{to: to})
			text = before
		} else if before, ok := strings.CutSuffix(text, style.Space); ok {
			to = r.fork(edge{to: to}, edge{to: r.text(" ", to)})
			text = before
		} else if before, ok := strings.CutSuffix(text, style.Key); ok {
			to = r.add(&point{reads: readsKeyAgain, takes: trie.AllBytes, edges: []edge{{does: dropsKey, to: to}}})
			text = before
		} else {
			last := len(text) - 1
			to = r.add(&point{reads: readsMark, mark: text[last], takes: trie.SetOf(text[last:]), next: to})
			text = text[:last]
		}
	}
	return to
}

// container gives edges to the point after the opening bracket of an array or an object. It returns the point
// where the container goes on after another that is inside it.
func (r *router) container(syntax *style.Syntax, kind schema.Types, opened, to *point) (resumes *point) {
	brackets := syntax.Object
	wrapper := syntax.Member
	closer := "}"
	if kind == schema.Array {
		brackets = syntax.Array
		wrapper = syntax.Item
		closer = "]"
	}
	afterEntry := r.fork()
	v := valueRouter{router: r, syntax: syntax, done: r.text(wrapper.Close, afterEntry)}
	v.padded = v.done
	if syntax.Padded {
		v.padded = r.blanks(edge{to: v.done})
	}
	var entry []edge
	if kind == schema.Array {
		entry = []edge{{needs: schema.AnyType, to: v.opening(wrapper.Open)}}
	} else {
		entry = v.member()
	}
	later := r.fork(entry...)
	if syntax.Separator != "" {
		later = r.text(syntax.Separator, r.blanks(entry...))
	}
	closing := edge{writes: closer, to: r.text(brackets.Close, to)}
	gap := func(edges ...edge) []edge {
		if syntax.Flush {
			return append([]edge{closing}, edges...)
		}
		if closing.to == r.end {
			// The value ends before any blanks, which spares the grammar around it an end after each.
			return []edge{closing, {to: r.blanks(edges...)}}
		}
		return []edge{{to: r.blanks(append([]edge{closing}, edges...)...)}}
	}
	opened.edges = gap(entry...)
	afterEntry.edges = gap(edge{writes: ",", to: later})
	if r.hasBrackets() {
		return v.padded
	}
	return v.done
}

// hasBrackets reports whether the inner containers have any. Those that have none begin and end with blanks of their own.
func (r *router) hasBrackets() bool { return r.Inner == nil || r.Inner.Array.Open != "" }

// A valueRouter builds the entries of one kind of container.
type valueRouter struct {
	*router
	syntax *style.Syntax
	done   *point // after a value
	padded *point // after one that blanks may follow
}

// member reads a key and its value.
func (v *valueRouter) member() []edge {
	beforeKey, afterKey, _ := strings.Cut(v.syntax.Member.Open, style.Key)
	closing := edge{writes: `":`, to: v.opening(afterKey)}
	if strings.Contains(v.syntax.Member.Close, style.Key) {
		closing.does = keepsKey
	}
	if v.syntax.QuotedKeys {
		return v.quoted(closing)
	}
	return []edge{{writes: `"`, to: v.text(beforeKey, v.characters(leaf.Form{}, closing))}}
}

// opening reads the markup before a value, in which style.Type may stand, and then the value.
func (v *valueRouter) opening(text string) *point {
	before, after, namesType := strings.Cut(text, style.Type)
	if !namesType {
		return v.text(text, v.fork(v.value(schema.AnyType)...))
	}
	var edges []edge
	for _, types := range slices.Sorted(maps.Keys(v.syntax.Types)) {
		edges = append(edges, edge{needs: types, to: v.text(v.syntax.Types[types]+after, v.fork(v.value(types)...))})
	}
	return v.text(before, v.fork(edges...))
}

// value reads a value of one of the types.
func (v *valueRouter) value(types schema.Types) (edges []edge) {
	if types&schema.String != 0 {
		edges = append(edges, v.stringValue()...)
	}
	if types&schema.Null != 0 {
		edges = append(edges, v.null()...)
	}
	types &^= schema.String | schema.Null
	if !v.hasBrackets() {
		edges = append(edges, v.containers(types)...)
		types &^= schema.Array | schema.Object
	}
	others := v.containers(types)
	if types&schema.Boolean != 0 {
		others = slices.Concat(others, v.word("true", v.syntax.True, v.padded), v.word("false", v.syntax.False, v.padded))
	}
	if types&schema.Number != 0 {
		rest := v.add(&point{reads: readsNumber, takes: numberBytes, edges: []edge{{does: endsNumber, to: v.padded}}})
		others = append(others, edge{needs: schema.Number, to: v.add(&point{reads: readsNumber, takes: numberStarts, next: rest})})
	}
	if v.syntax.Padded && types != 0 {
		return append(edges, edge{needs: types, to: v.blanks(others...)})
	}
	return append(edges, others...)
}

func (v *valueRouter) word(json string, spellings []string, to *point) (edges []edge) {
	for _, spelling := range spellings {
		edges = append(edges, edge{writes: json, to: v.text(spelling, to)})
	}
	return edges
}

// null has no more around it than a string may have, since a parser takes a padded one for a string.
func (v *valueRouter) null() []edge {
	if !v.syntax.Newlines {
		return v.word("null", v.syntax.Null, v.done)
	}
	words := v.word("null", v.syntax.Null, v.fork(edge{to: v.done}, edge{to: v.text("\n", v.done)}))
	return append(slices.Clip(words), edge{needs: schema.Null, to: v.text("\n", v.fork(words...))})
}

// containers reads the opening bracket of an array or an object, if that is among the types.
func (v *valueRouter) containers(types schema.Types) (edges []edge) {
	add := func(kind schema.Types, bracket string, inner func() *point) {
		if types&kind != 0 && v.InnerJSON && v.syntax == v.Outer { // a value is JSON throughout, or not at all
			edges = append(edges, edge{writes: bracket, to: v.text(bracket, v.json)})
		}
		if types&kind != 0 && v.Inner != nil {
			edges = append(edges, edge{writes: bracket, to: inner()})
		}
	}
	add(schema.Array, "[", func() *point { return v.text(v.Inner.Array.Open, v.inArray) })
	add(schema.Object, "{", func() *point { return v.text(v.Inner.Object.Open, v.inObject) })
	return edges
}

func (v *valueRouter) stringValue() []edge {
	closing := edge{writes: `"`, to: v.done}
	switch {
	case v.syntax.Strings != nil:
		return v.quoted(closing)
	case !v.syntax.Newlines:
		return []edge{{writes: `"`, to: v.characters(leaf.Form{}, closing)}}
	}
	// A parser strips a newline from each end, so a string that begins or ends with one needs another there.
	closingLine := edge{writes: `"`, to: v.text("\n", v.done)}
	body := v.characters(leaf.Form{}, closing, closingLine)
	afterNewline := v.characters(leaf.Form{}, closingLine)
	first := v.characters(leaf.Form{NotFirst: "\n"}, closing)
	for _, p := range []*point{body, afterNewline, first} {
		p.next = body
		p.afterNewline = afterNewline
	}
	return []edge{{writes: `"`, to: first}, {writes: `"`, to: v.text("\n", body)}}
}

// quoted reads a string in any of the syntax's quotes, and leaves it by the closing edge.
func (v *valueRouter) quoted(closing edge) (edges []edge) {
	for _, quote := range v.syntax.Strings {
		afterQuote := closing
		afterQuote.to = v.text(quote.Close, closing.to)
		var form leaf.Form
		if v.syntax.Escapes {
			form.Never = quote.Close + "\\\n\r\x00"
		}
		body := v.characters(form, afterQuote)
		if v.syntax.Escapes {
			for _, escape := range pythonEscapes {
				body.edges = append(body.edges, edge{writes: escape[1], to: v.text(escape[0], body)})
			}
		}
		edges = append(edges, edge{writes: `"`, to: v.text(quote.Open, body)})
	}
	return edges
}

// characters reads the inside of a string or a key.
func (r *route) characters(form leaf.Form, edges ...edge) *point {
	p := &point{reads: readsString, spelling: form, edges: edges}
	for b := range 256 {
		if strings.IndexByte(form.Never+form.NotFirst, byte(b)) < 0 {
			p.takes.Add(byte(b))
		}
	}
	return r.add(p)
}
