package translate

import (
	"cmp"
	"fmt"
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

// maxWork bounds the subschemas, keys and values that one file's translation handles.
const maxWork = 4_000_000

// An Effect says how a change bears on the values that a schema accepts.
type Effect string

// The effects of a change.
const (
	Widens   Effect = "widens"   // the result accepts values that the source does not
	Narrows  Effect = "narrows"  // the result rejects values that the source accepts
	Reshapes Effect = "reshapes" // the same information is written another way
	Exceeds  Effect = "exceeds"  // the result passes a limit, so the provider will refuse it
	Ignores  Effect = "ignores"  // what is left out constrained nothing
)

// A Change is one difference between the source and the result.
type Change struct {
	Pointer string `json:"pointer"` // in the source
	Effect  Effect `json:"effect"`
	Cause   string `json:"cause"` // a stable name for the kind of change
	Message string `json:"message"`
}

// Translate rewrites a document for the named dialect.
// The result shares values with the document, and its own have no Parent.
func Translate(document *jsonvalue.Value, to string) (*jsonvalue.Value, []Change, error) {
	d := dialects[to]
	if d == nil {
		return nil, nil, fmt.Errorf("unknown dialect %q", to)
	}
	file, err := schemafile.Read(document)
	if err != nil {
		return nil, nil, err
	}
	if len(file.Answers) > 1 {
		second := refusal.At(file.Pointer(file.Answers[1].Schema))
		return nil, nil, refusal.New(refusal.Unsupported, second, "a second schema; translate takes one, or a list of tools")
	}
	t := &translator{dialect: d, target: to, file: file, listed: map[listing]bool{}}
	result := t.document()
	if t.err != nil {
		return nil, nil, t.err
	}
	t.checkRequest(document)
	return result, t.changes(), nil
}

// A translator translates one file. It keeps its first error, after which its results mean nothing.
type translator struct {
	*dialect
	target string
	file   *schemafile.File

	listings []listing
	listed   map[listing]bool
	notes    []Change
	total    size // of all schemas so far
	work     int
	err      error
}

// A listing is a Change that has a value of the source in place of its pointer.
type listing struct {
	at             *jsonvalue.Value
	effect         Effect
	cause, message string
}

// list adds a change, unless another path to the same value has.
func (t *translator) list(at *jsonvalue.Value, effect Effect, cause, format string, args ...any) {
	if l := (listing{at, effect, cause, fmt.Sprintf(format, args...)}); !t.listed[l] {
		t.listed[l] = true
		t.listings = append(t.listings, l)
	}
}

// forget takes back the listings of an attempt that is given up, and keeps so many from before it.
func (t *translator) forget(kept int) {
	for _, l := range t.listings[kept:] {
		delete(t.listed, l)
	}
	t.listings = t.listings[:kept]
}

// changes returns the listings in the order of the source, and then the parser's notes.
func (t *translator) changes() []Change {
	slices.SortStableFunc(t.listings, func(a, b listing) int { return cmp.Compare(t.file.Position(a.at), t.file.Position(b.at)) })
	var changes []Change
	for _, l := range t.listings {
		changes = append(changes, Change{t.file.Pointer(l.at), l.effect, l.cause, l.message})
	}
	return append(changes, t.notes...)
}

func (t *translator) fail(at *jsonvalue.Value, format string, args ...any) {
	if t.err == nil {
		t.err = refusal.New(refusal.Unsupported, refusal.At(t.file.Pointer(at)), format, args...)
	}
}

func (t *translator) failEmpty(root *jsonvalue.Value) {
	t.fail(root, "the schema has no valid value that %s can hold", t.target)
}

// spend counts work against maxWork, and reports whether the translation may go on.
func (t *translator) spend(at *jsonvalue.Value, work int) bool {
	t.work += work
	if t.work > maxWork {
		t.fail(at, "the schema is too large once its references and choices are multiplied out")
	}
	return t.err == nil
}

// wrapperKey holds a value that must be inside an object and is none.
const wrapperKey = "value"

// schema translates one schema: that of an answer, or of a tool's arguments.
func (t *translator) schema(source *jsonvalue.Value, isArguments bool) *jsonvalue.Value {
	root, notes, err := t.file.Parse(source)
	t.err = cmp.Or(t.err, err)
	if t.err != nil {
		return jsonvalue.NewObject()
	}
	for _, note := range notes {
		t.notes = append(t.notes, Change{note.Pointer, Ignores, "no-effect", note.Message})
	}
	if isArguments && root.Types&schema.Object != 0 && root.Types != schema.Object {
		onlyObjects := *root // arguments are an object, whether or not their schema says so
		onlyObjects.Types = schema.Object
		root = &onlyObjects
	}
	if t.whole {
		return t.wholeSchema(root)
	}
	graph := t.graph(root)
	if graph == nil {
		t.failEmpty(source)
	}
	if t.err != nil {
		return jsonvalue.NewObject()
	}
	if (isArguments || t.objectRoot) && !graph.isObject() {
		t.listWrapped(source)
		graph = &node{types: schema.Object, closed: true, properties: []property{{wrapperKey, graph, true}}}
	}
	result := t.write(graph, source)
	t.checkSchema(result, source)
	return result
}

func (t *translator) listWrapped(root *jsonvalue.Value) {
	t.list(root, Reshapes, "wrapped", "the root must be one object, so the value is now under the key %q", wrapperKey)
}

// noteDraft4 lists, once for its document, that a schema tells 1 from 1.0.
func (t *translator) noteDraft4(s *schema.Schema) {
	if !s.BareIntegers {
		return
	}
	for v := s.Source(); v != nil; v = v.Parent {
		if v.GetText("$schema") != "" {
			t.list(v.Get("$schema"), Widens, "draft", "1.0 now counts as an integer, which in draft 4 it does not")
			return
		}
	}
}
