package schema

import (
	"net/url"
	"strings"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// maxURI bounds an identifier once it is absolute, since each nested one repeats those around it.
const maxURI = 2048

// documentURI is the base of a document that has no identifier.
var documentURI = &url.URL{Scheme: "logitgate", Host: "schema", Path: "/"}

// names indexes the identifiers and anchors of a document.
type names struct {
	bindings map[name]binding
	// dynamic holds the schemas with each dynamic anchor, by resource. $recursiveAnchor is the empty anchor.
	dynamic map[string]map[*resource]*jsonvalue.Value
}

// A name is an absolute URI, or an anchor in the resource with a given root.
type name struct {
	uri    string
	in     *jsonvalue.Value
	anchor string
}

// A binding ties a name to the schema that declares it.
type binding struct {
	schema *jsonvalue.Value
	// informal means declared with another draft's keyword, or under an unknown one. Any other binding takes its place.
	informal  bool
	ambiguous bool // a different schema declares the name too
}

func (n *names) bind(key name, schema *jsonvalue.Value, informal bool) {
	switch held, taken := n.bindings[key]; {
	case !taken || held.informal && !informal:
		n.bindings[key] = binding{schema: schema, informal: informal}
	case held.informal == informal && !held.ambiguous && held.schema != schema:
		held.ambiguous = !jsonvalue.Equal(schema, held.schema)
		n.bindings[key] = held
	}
}

// lookUp returns the schema with a name that ref mentions, or nil.
func (r *reader) lookUp(ref *jsonvalue.Value, key name) *jsonvalue.Value {
	held := r.index().bindings[key]
	if held.ambiguous {
		r.fail(refusal.Malformed, ref, "%.200q names more than one schema", ref.Text)
	}
	return held.schema
}

// index returns the names of the whole document, which it collects on first use. Most references are pointers, and need none.
func (r *reader) index() *names {
	if r.names == nil {
		r.names = &names{bindings: map[name]binding{}, dynamic: map[string]map[*resource]*jsonvalue.Value{}}
		r.indexSchemas(r.top.root, false)
	}
	return r.names
}

// indexSchemas indexes v, a schema or an array of them, and all that it holds.
func (r *reader) indexSchemas(v *jsonvalue.Value, informal bool) {
	for _, item := range v.Items {
		r.indexSchemas(item, informal)
	}
	for _, member := range v.Members {
		r.indexName(v, member, informal)
		switch k, known := keywordByName[member.Name]; {
		case !known:
			r.indexSchemas(member.Value, true)
		case k == definitions || k < annotation && keywords[k].shape == schemaMap:
			for _, entry := range member.Value.Members {
				r.indexSchemas(entry.Value, informal)
			}
		case k < annotation && keywords[k].shape == subschemas:
			r.indexSchemas(member.Value, informal)
		}
	}
}

// indexName records the name that a member gives its schema, if it gives one.
func (r *reader) indexName(schema *jsonvalue.Value, member jsonvalue.Member, informal bool) {
	text, isString := member.Value.Text, member.Value.Kind == jsonvalue.String
	switch {
	case isString && (member.Name == "$id" || member.Name == "id"):
		r.indexIdentifier(schema, member, informal)
	case isString && member.Name == "$anchor":
		r.names.bind(name{in: r.resourceOf(schema).root, anchor: text}, schema, informal)
	case isString && member.Name == "$dynamicAnchor":
		r.names.bind(name{in: r.resourceOf(schema).root, anchor: text}, schema, informal)
		r.indexDynamic(schema, text)
	case member.Name == "$recursiveAnchor" && member.Value.Kind == jsonvalue.True && r.resourceOf(schema).root == schema:
		r.indexDynamic(schema, "")
	}
}

// indexIdentifier records the URI and the anchor that an identifier may hold, as in "other.json#name".
func (r *reader) indexIdentifier(schema *jsonvalue.Value, member jsonvalue.Member, informal bool) {
	in := r.resourceOf(schema)
	ofOtherDraft := (member.Name == "id") != (in.draft == draft4)
	hiddenByRef := in.draft <= draft7 && schema.Get("$ref") != nil
	informal = informal || ofOtherDraft || hiddenByRef

	uri, anchor, _ := strings.Cut(member.Value.Text, "#")
	if anchor != "" {
		r.names.bind(name{in: in.root, anchor: anchor}, schema, informal)
	}
	if uri == "" {
		return
	}
	// The URI is relative to the resource around the schema, and not to the one that it opens.
	outer := in
	if in.root == schema {
		outer = in.outer
	}
	// An inner "other.json#name" is meant to name a part of other.json, and yields to a schema that is all of it.
	namesPart := anchor != "" && outer != nil
	r.names.bind(name{uri: r.absolute(outer, uri).String()}, schema, informal || namesPart)
}

func (r *reader) indexDynamic(schema *jsonvalue.Value, anchor string) {
	anchored := r.names.dynamic[anchor]
	put(&anchored, r.resourceOf(schema), schema)
	r.names.dynamic[anchor] = anchored
}

// absolute resolves a URI without a fragment against the base of a resource, or of the document for nil.
func (r *reader) absolute(in *resource, uri string) *url.URL {
	base := documentURI
	if in != nil {
		if in.base == nil {
			own, _ := identifierOf(in.root, in.draft)
			in.base = r.absolute(in.outer, own)
		}
		base = in.base
	}
	parsed, err := url.Parse(uri)
	if err != nil {
		parsed = &url.URL{Path: uri} // not a URI, but a reference can still repeat it
	}
	resolved := base.ResolveReference(parsed)
	if len(resolved.String()) > maxURI {
		r.fail(refusal.TooLarge, r.top.root, "the URI %.60q… is longer than %d bytes", resolved, maxURI)
		return documentURI
	}
	return resolved
}
