package schema

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// A target numbers the places that references lead to, in order of first mention.
type target int

const noTarget target = -1

// A resolver finds what references name. It looks at no part of the document until one needs it.
type resolver struct {
	top       *resource
	resources map[*jsonvalue.Value]*resource                   // of each value asked about
	indexes   map[*jsonvalue.Value]map[string]*jsonvalue.Value // of the large objects that pointers pass through
	names     *names
	files     int // opened so far

	targets  []*jsonvalue.Value
	targetOf map[*jsonvalue.Value]target
	followed map[reference]target
}

// A reference is all that decides where one leads.
type reference struct {
	keyword keyword
	text    string
	in      *resource
}

// A resource is the root schema or one with an identifier. References inside it are relative to it.
type resource struct {
	root  *jsonvalue.Value
	outer *resource // around the root of a file, one that has only a base and a draft
	draft draft
	base  *url.URL // on first use
}

func (r *reader) newResource(root *jsonvalue.Value, outer *resource) *resource {
	declared := root.Get("$schema")
	if declared == nil && outer != nil {
		return &resource{root: root, outer: outer, draft: outer.draft}
	}
	return &resource{root: root, outer: outer, draft: r.draftOf(declared)}
}

// outermost returns the resource that is the whole of in's document.
func (in *resource) outermost() *resource {
	for in.outer != nil && in.outer.root != nil {
		in = in.outer
	}
	return in
}

// resourceOf returns the innermost resource that holds v, or is v.
func (r *reader) resourceOf(v *jsonvalue.Value) *resource {
	if v == r.top.root {
		return r.top
	}
	in := r.resources[v]
	if in == nil {
		in = r.resourceOf(v.Parent)
		uri, _ := identifierOf(v, in.draft)
		// Up to draft 7, nothing beside $ref applies, not even an identifier.
		if uri != "" && (in.draft > draft7 || v.Get("$ref") == nil) {
			in = r.newResource(v, in)
		}
		put(&r.resources, v, in)
	}
	return in
}

// identifierOf splits the identifier that the draft gives a schema at its fragment.
func identifierOf(schema *jsonvalue.Value, d draft) (uri, fragment string) {
	name := "$id"
	if d == draft4 {
		name = "id"
	}
	uri, fragment, _ = strings.Cut(schema.GetText(name), "#")
	return uri, fragment
}

// follow returns the target of ref, the value of a reference keyword in the given resource.
func (r *reader) follow(k keyword, ref *jsonvalue.Value, in *resource) target {
	key := reference{k, ref.Text, in}
	if to, ok := r.followed[key]; ok {
		return to
	}
	uri, fragment, _ := strings.Cut(ref.Text, "#")
	if decoded, err := url.PathUnescape(fragment); err == nil { // otherwise the % stands for itself
		fragment = decoded
	}
	found := r.resolve(ref, uri, fragment, in)
	if found != nil && k != kRef {
		found = r.resolveDynamic(ref, found, fragment)
	}
	if found == nil {
		return noTarget
	}
	to, ok := r.targetOf[found]
	if !ok {
		to = target(len(r.targets))
		r.targets = append(r.targets, found)
		put(&r.targetOf, found, to)
	}
	put(&r.followed, key, to)
	return to
}

// resolve returns the value that the two halves of a reference name, or fails.
func (r *reader) resolve(ref *jsonvalue.Value, uri, fragment string, in *resource) *jsonvalue.Value {
	root := in.root
	if uri != "" {
		root = r.lookUp(ref, name{uri: r.absolute(in, uri).String()})
	}
	if root == nil && r.open != nil {
		root = r.openFile(ref, uri, in)
	}
	if root == nil {
		r.fail(refusal.Unsupported, ref, "%.200q is outside this document, and nothing is fetched: put it under $defs", ref.Text)
		return nil
	}
	if r.open != nil && uri != "" && root.Parent == nil {
		return r.locateInFile(ref, root, fragment)
	}
	if found := r.locate(ref, root, fragment); found != nil {
		return found
	}
	if uri == "" {
		// Generators stamp an identifier on every subschema, unaware that it changes what "#" means inside.
		if found := r.locate(ref, in.outermost().root, fragment); found != nil {
			r.note(ref, "nothing has this name under the enclosing identifier, so it is read from the root")
			return found
		}
	}
	r.fail(refusal.Malformed, ref, "%.200q names nothing in this document", ref.Text)
	return nil
}

// locate finds a JSON pointer or an anchor in the resource with the given root.
func (r *reader) locate(ref, root *jsonvalue.Value, fragment string) *jsonvalue.Value {
	if fragment == "" {
		return root
	}
	if fragment[0] != '/' {
		return r.lookUp(ref, name{in: root, anchor: fragment})
	}
	v := root
	for token := range jsontext.Pointer(fragment).Tokens() {
		v = r.child(v, token)
		if v == nil {
			return nil
		}
	}
	return v
}

// child returns the item or the member that one token of a pointer names, or nil.
func (r *reader) child(v *jsonvalue.Value, token string) *jsonvalue.Value {
	if v.Kind == jsonvalue.Array {
		if i, err := strconv.ParseUint(token, 10, 31); err == nil && int(i) < len(v.Items) {
			return v.Items[i]
		}
		return nil
	}
	if len(v.Members) <= jsonvalue.FewMembers {
		return v.Get(token)
	}
	if r.indexes[v] == nil {
		put(&r.indexes, v, v.Index())
	}
	return r.indexes[v][token]
}

// resolveDynamic returns where a dynamic reference that first resolves to found leads, if that is the same
// place on every path to it.
func (r *reader) resolveDynamic(ref, found *jsonvalue.Value, anchor string) *jsonvalue.Value {
	anchored := r.index().dynamic[anchor]
	if len(anchored) < 2 || anchored[r.resourceOf(found)] != found {
		return found
	}
	// The outermost resource on the path wins, and every path begins at the top.
	if outermost := anchored[r.top]; outermost != nil {
		return outermost
	}
	r.fail(refusal.Unsupported, ref, "the target of this dynamic reference depends on the path taken to it")
	return nil
}
