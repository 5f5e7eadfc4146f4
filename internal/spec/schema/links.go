package schema

import (
	"net/url"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// An Opener returns the document in a file, and the same value each time. The file is named by a path with slashes,
// relative to the one that holds ref. MetaSchema is empty unless the file's kind implies a draft, as OpenAPI's does.
type Opener func(ref *jsonvalue.Value, relative string) (document *jsonvalue.Value, metaSchema string, err error)

// Links say how the schemas that one schema reaches are tied together, in whichever files they are.
type Links struct {
	// Targets has the schema that each reference leads to, by the string that is the reference.
	Targets map[*jsonvalue.Value]*jsonvalue.Value
	// MetaSchemas has each schema that is reached, with the URI of the draft that applies to it.
	MetaSchemas map[*jsonvalue.Value]string
}

// A LinkError is a refusal whose place is a value, since a pointer does not tell the file.
type LinkError struct {
	At      *jsonvalue.Value
	Cause   refusal.Cause
	Message string
}

// NoMetaSchema is the URI of the draft that applies where none is declared.
const NoMetaSchema = "http://json-schema.org/schema#"

var metaSchemas = [...]string{
	draft4:     "http://json-schema.org/draft-04/schema#",
	draft6:     "http://json-schema.org/draft-06/schema#",
	draft7:     "http://json-schema.org/draft-07/schema#",
	draft2019:  "https://json-schema.org/draft/2019-09/schema",
	draft2020:  "https://json-schema.org/draft/2020-12/schema",
	undeclared: NoMetaSchema,
}

// FindLinks follows the references of the schema v, which lies in top, the value that "#" names. If top declares no
// draft, that of metaSchema applies. Another file that declares none is read as the first that refers to it.
func FindLinks(top, v *jsonvalue.Value, metaSchema string, open Opener) (Links, *LinkError) {
	r := reader{literal: true, open: open, interner: interner{apart: true}}
	r.top = r.newFile(top, r.draftOf(jsonvalue.NewString(metaSchema)))
	root := r.reach(v)
	if r.err != nil {
		return Links{}, &LinkError{r.errAt, r.err.Cause, r.err.Message}
	}
	var links Links
	for s := range root.All() {
		in := r.resourceOf(s.source)
		put(&links.MetaSchemas, s.source, metaSchemas[in.draft])
		for k := kRef; k <= kRecursiveRef; k++ {
			ref := s.source.Get(keywords[k].name)
			if to, followed := r.followed[reference{k, ref.AsString(), in}]; followed && ref != nil {
				put(&links.Targets, ref, r.targets[to])
			}
		}
	}
	return links, nil
}

// locateInFile is locate for a reference that has named a whole file.
func (r *reader) locateInFile(ref, document *jsonvalue.Value, fragment string) *jsonvalue.Value {
	found := r.locate(ref, document, fragment)
	if found == nil {
		r.fail(refusal.Malformed, ref, "%.200q names nothing in that file", ref.Text)
	}
	// A file of definitions, taken as a schema, would allow any value.
	if found == document && !Asserts(document) && findMistake(document) != nil {
		r.fail(refusal.Malformed, ref, "%.200q is no schema as a whole; add the pointer of one in it, such as #/$defs/NAME", ref.Text)
	}
	return found
}

// Names reports whether a schema's member only serves references: it names the schema, or holds others by name.
func Names(member string) bool {
	k := keywordByName[member]
	return k == identifier || k == definitions || member == "$anchor" || member == "$dynamicAnchor" || member == "$recursiveAnchor"
}

// newFile returns the resource that is a whole file. Its base is made up, and differs from every other file's.
func (r *reader) newFile(root *jsonvalue.Value, inherited draft) *resource {
	r.files++
	base := &url.URL{Scheme: documentURI.Scheme, Host: "file-" + strconv.Itoa(r.files), Path: fileFolder}
	return r.newResource(root, &resource{base: base, draft: inherited})
}

// fileFolder is the folder of a made-up base. It is deep, so that a reference can climb out of it with "..".
var fileFolder = strings.Repeat("/.folder", 32) + "/"

// openFile returns the document that a reference's URI names. It returns nil if the URI names no file, or it fails.
func (r *reader) openFile(ref *jsonvalue.Value, uri string, in *resource) *jsonvalue.Value {
	relative := r.relativePath(uri, in)
	if relative == "" {
		return nil
	}
	document, metaSchema, err := r.open(ref, relative)
	if err != nil {
		r.fail(refusal.Unsupported, ref, "%.200q cannot be followed: %v", ref.Text, err)
		return nil
	}
	if document != r.top.root && r.resources[document] == nil {
		inherited := in.outermost().draft
		if metaSchema != "" {
			inherited = r.draftOf(jsonvalue.NewString(metaSchema))
		}
		put(&r.resources, document, r.newFile(document, inherited))
		r.index()
		r.indexSchemas(document, false)
	}
	return document
}

// relativePath returns the way from the file of a resource to the one that a URI names there, or "" if it names none.
// Files are taken to lie as their identifiers do: beside https://example.com/a.json lies https://example.com/b.json.
func (r *reader) relativePath(uri string, in *resource) string {
	written, err := url.Parse(uri)
	if err != nil {
		written = &url.URL{Path: uri}
	}
	isRelative := written.Scheme == "" && written.Host == "" && !path.IsAbs(written.Path)
	file := in.outermost()
	if isRelative && in == file {
		return written.Path
	}
	from, to := r.absolute(file, ""), r.absolute(in, uri)
	isMadeUp := from.Scheme == documentURI.Scheme
	if from.Scheme != to.Scheme || from.Host != to.Host || to.Opaque != "" || isMadeUp && !isRelative {
		return ""
	}
	relative, _ := filepath.Rel(path.Dir(path.Join("/", from.Path+"_")), path.Join("/", to.Path)) // both are absolute
	return filepath.ToSlash(relative)
}
