// Package bundle makes schemas that stand alone out of those that refer to other files, or to the rest of an OpenAPI
// document. A sidecar takes only such schemas, since it fetches nothing.
//
// With {"$defs": {"zip": {"type": "string"}, "unused": {}}} in common.json, the schema
//
//	{"properties": {"to": {"$ref": "common.json#/$defs/zip"}}}
//
// becomes the bundle
//
//	{"properties": {"to": {"$ref": "#/$defs/zip"}}, "$defs": {"zip": {"type": "string"}}}
//
// Package schema says where each reference leads. Each target is then copied once under $defs, and the references are
// rewritten (copy.go). That is the form in which Pydantic writes a model, so the two have one digest. A bundle knows
// where each copy came from, so that a message about /$defs/zip/type can name common.json.
package bundle

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// Extensions are those of the files that hold JSON or YAML.
var Extensions = []string{".json", ".yaml", ".yml"}

// Files are the documents that one file leads to. Each is read once.
type Files struct {
	read      func(path string) (*jsonvalue.Value, error)
	documents map[string]*jsonvalue.Value
	paths     map[*jsonvalue.Value]string
}

// NewFiles starts from the document of one file. It reads the others as references name them.
func NewFiles(path string, document *jsonvalue.Value, read func(path string) (*jsonvalue.Value, error)) *Files {
	return &Files{
		read:      read,
		documents: map[string]*jsonvalue.Value{filepath.Clean(path): document},
		paths:     map[*jsonvalue.Value]string{document: path},
	}
}

// open is a schema.Opener.
func (f *Files) open(ref *jsonvalue.Value, relative string) (*jsonvalue.Value, string, error) {
	document, err := f.find(ref, relative)
	if err != nil || version(document) == "" {
		return document, "", err
	}
	return document, MetaSchema(document), nil
}

// find returns the document at a path that is relative to the file of ref.
func (f *Files) find(ref *jsonvalue.Value, relative string) (*jsonvalue.Value, error) {
	path := filepath.Join(filepath.Dir(f.paths[documentOf(ref)]), filepath.FromSlash(relative))
	document, err := f.load(path)
	// An identifier such as https://example.com/address leaves out its file's extension.
	for _, extension := range Extensions {
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if other, otherErr := f.load(path + extension); !errors.Is(otherErr, fs.ErrNotExist) {
			return other, otherErr
		}
	}
	return document, err
}

func (f *Files) load(path string) (*jsonvalue.Value, error) {
	if known := f.documents[path]; known != nil {
		return known, nil
	}
	document, err := f.read(path)
	if err != nil {
		return nil, err
	}
	f.documents[path] = document
	f.paths[document] = path
	return document, nil
}

func documentOf(v *jsonvalue.Value) *jsonvalue.Value {
	for v.Parent != nil {
		v = v.Parent
	}
	return v
}

// A Place is a file, and a JSON pointer into it.
type Place struct{ File, Pointer string }

// From writes the place for a message about a file: as its pointer if it is in that file, and otherwise as FILE#POINTER.
func (p Place) From(file string) string {
	if p.File == file {
		return p.Pointer
	}
	return p.File + "#" + p.Pointer
}

func (f *Files) placeOf(v *jsonvalue.Value) Place { return Place{f.paths[documentOf(v)], v.Pointer()} }

// An Error says where and why no bundle can be made.
type Error struct {
	Place
	Cause   refusal.Cause
	Message string
}

func (e *Error) Error() string { return e.File + "#" + e.Pointer + ": " + e.Message }

// A Bundle is a value in which every schema stands alone.
type Bundle struct {
	Value  *jsonvalue.Value
	Copied int // how many values were copied to make it; 0 if Value is as it was written

	files   *Files
	origins map[*jsonvalue.Value]*jsonvalue.Value // of Value, and of each copy that has left its place
}

// Locate returns the place where the value at a pointer into the bundle was written.
func (b *Bundle) Locate(pointer string) Place {
	tokens := slices.Collect(jsontext.Pointer(pointer).Tokens())
	origin, rest := b.origins[b.Value], tokens
	v := b.Value
	for i, token := range tokens {
		v = child(v, token)
		if b.origins[v] != nil {
			origin = b.origins[v]
			rest = tokens[i+1:]
		}
	}
	place := b.files.placeOf(origin)
	place.Pointer = jsonvalue.PointerTo(place.Pointer, rest...)
	return place
}

// child returns the item or the member that one token of a pointer names, or nil.
func child(v *jsonvalue.Value, token string) *jsonvalue.Value {
	if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(v.AsItems()) {
		return v.Items[i]
	}
	return v.Get(token)
}

// Link bundles each schema in v that refers to a file. V is a schema, or any API's wrapper of schemas and tools.
// Faults that have nothing to do with files are left for whoever reads the result. Its errors are of type *Error.
func (f *Files) Link(v *jsonvalue.Value) (*Bundle, error) {
	c := newCopier(f)
	for _, root := range schemasIn(v) {
		opened := false
		open := func(ref *jsonvalue.Value, path string) (*jsonvalue.Value, string, error) {
			opened = true
			return f.open(ref, path)
		}
		links, failure := schema.FindLinks(root, root, schema.NoMetaSchema, open)
		if !opened {
			continue
		}
		if failure != nil {
			return nil, f.errorOf(failure)
		}
		c.bundled[root] = c.bundle(root, links, false)
	}
	if len(c.bundled) == 0 {
		return c.result(v, v)
	}
	return c.result(c.plain(v, nil), v)
}

// Extract bundles a schema that is a part of a larger document, to which its references are relative. If that
// declares no draft, the one of metaSchema applies. Its errors are of type *Error.
func (f *Files) Extract(v *jsonvalue.Value, metaSchema string) (*Bundle, error) {
	links, failure := schema.FindLinks(documentOf(v), v, metaSchema, f.open)
	if failure != nil {
		return nil, f.errorOf(failure)
	}
	c := newCopier(f)
	return c.result(c.bundle(v, links, true), v)
}

func (f *Files) errorOf(failure *schema.LinkError) *Error {
	return &Error{f.placeOf(failure.At), failure.Cause, failure.Message}
}

// schemasIn returns the schemas in v, or none if no reference in it has more than a fragment.
func schemasIn(v *jsonvalue.Value) []*jsonvalue.Value {
	if len(Mentions(v)) == 0 {
		return nil
	}
	found, err := envelope.Read(v, schema.Asserts)
	if err != nil {
		return nil
	}
	if found.Shape == envelope.Bare {
		return []*jsonvalue.Value{v}
	}
	var inner []*jsonvalue.Value
	for _, answer := range found.Answers {
		inner = append(inner, schemasIn(answer.Schema)...)
	}
	for _, tool := range found.Tools {
		inner = slices.Concat(inner, schemasIn(tool.Input), schemasIn(tool.Output))
	}
	return inner
}

// Mentions returns the URIs, without their fragments, of whatever looks like a reference to another document in v.
func Mentions(v *jsonvalue.Value) (uris []string) {
	for inner := range v.All() {
		for _, keyword := range []string{"$ref", "$dynamicRef"} {
			if uri, _, _ := strings.Cut(inner.GetText(keyword), "#"); uri != "" {
				uris = append(uris, uri)
			}
		}
	}
	return uris
}
