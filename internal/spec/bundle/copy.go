package bundle

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// rootID identifies a bundle's root, for the references inside a part that has another draft, and so its own base.
const rootID = "urn:logitgate:root"

// A copier makes one Bundle. It keeps its first error, after which its results mean nothing.
type copier struct {
	files   *Files
	origins map[*jsonvalue.Value]*jsonvalue.Value
	bundled map[*jsonvalue.Value]*jsonvalue.Value // what takes the place of a schema inside a wrapper
	copied  int
	err     *Error
}

func newCopier(files *Files) *copier {
	return &copier{files: files, origins: map[*jsonvalue.Value]*jsonvalue.Value{}, bundled: map[*jsonvalue.Value]*jsonvalue.Value{}}
}

func (c *copier) result(value, origin *jsonvalue.Value) (*Bundle, error) {
	if c.err != nil {
		return nil, c.err
	}
	c.origins[value] = cmp.Or(c.origins[value], origin)
	return &Bundle{Value: value, Copied: c.copied, files: c.files, origins: c.origins}, nil
}

func (c *copier) fail(at *jsonvalue.Value, cause refusal.Cause, message string) {
	if c.err == nil {
		c.err = &Error{c.files.placeOf(at), cause, message}
	}
}

// shell returns a copy of v without its items and members.
func (c *copier) shell(v, parent *jsonvalue.Value) *jsonvalue.Value {
	c.copied++
	if c.copied > jsonvalue.MaxValues {
		c.fail(v, refusal.TooLarge, fmt.Sprintf("with all that it refers to, the schema has more than %d values", jsonvalue.MaxValues))
	}
	if v.Repeats { // the text of a copy could not show it
		c.fail(v, refusal.Malformed, "a name appears twice in this object: remove one")
	}
	return &jsonvalue.Value{Kind: v.Kind, Text: v.Text, Parent: parent}
}

// plain copies a wrapper, with the bundles in place of its schemas.
func (c *copier) plain(v, parent *jsonvalue.Value) *jsonvalue.Value {
	if bundle := c.bundled[v]; bundle != nil {
		bundle.Parent = parent
		return bundle
	}
	copied := c.shell(v, parent)
	for _, item := range v.Items {
		copied.Items = append(copied.Items, c.plain(item, copied))
	}
	for _, member := range v.Members {
		copied.Add(member.Name, c.plain(member.Value, copied))
	}
	return copied
}

// A bundler copies one schema, and the targets of its references.
type bundler struct {
	*copier
	schema.Links
	metaSchema string                      // of the root
	fragments  map[*jsonvalue.Value]string // where each target is in the bundle
	targets    []jsonvalue.Member          // under their names in $defs, in order of first mention
	uses       map[string]int              // of each name
	identified int                         // parts that have been given an identifier
}

// bundle returns a copy of root that stands alone. A model that refers to itself goes under $defs, as Pydantic has it.
func (c *copier) bundle(written *jsonvalue.Value, links schema.Links, isModel bool) *jsonvalue.Value {
	root := unalias(written, links)
	b := &bundler{
		copier: c, Links: links, metaSchema: links.MetaSchemas[root],
		fragments: map[*jsonvalue.Value]string{}, uses: map[string]int{},
	}
	var top *jsonvalue.Value
	if isModel && root.Get("type") != nil && recurs(root, written, links) {
		top = jsonvalue.NewObject()
		add(top, "$ref", jsonvalue.NewString(b.fragmentOf(root)))
	} else {
		b.fragments[root] = "#"
		top = b.value(root, nil, scope{metaSchema: b.metaSchema})
	}
	c.origins[top] = root

	definitions := jsonvalue.NewObject()
	for i := 0; i < len(b.targets) && c.err == nil; i++ {
		target := b.targets[i]
		copied := b.value(target.Value, definitions, scope{metaSchema: b.metaSchema})
		c.origins[copied] = target.Value
		definitions.Add(target.Name, copied)
	}
	if len(b.targets) > 0 {
		add(top, "$defs", definitions)
	}
	if b.identified > 0 {
		identify(top, rootID, b.metaSchema)
	} else if b.metaSchema != schema.NoMetaSchema && top.Kind == jsonvalue.Object {
		add(top, "$schema", jsonvalue.NewString(b.metaSchema))
	}
	return top
}

// unalias follows a schema that is nothing but a reference, since a tool's parameters must show their type.
func unalias(v *jsonvalue.Value, links schema.Links) *jsonvalue.Value {
	for range links.Targets { // which ends a cycle
		target := links.Targets[v.Get("$ref")]
		if target == nil || len(v.Members) > 1 {
			break
		}
		v = target
	}
	return v
}

// recurs reports whether a reference leads back to the root, or to the alias under which it was written.
func recurs(root, written *jsonvalue.Value, links schema.Links) bool {
	for ref, target := range links.Targets {
		if ref != written.Get("$ref") && (target == root || target == written) {
			return true
		}
	}
	return false
}

// A scope is what applies at a place in the bundle.
type scope struct {
	metaSchema string
	rootURI    string // what a reference starts with to name the root
}

// value copies any value in a schema. Nothing in the copy has its old name, since all references are rewritten.
func (b *bundler) value(v, parent *jsonvalue.Value, in scope) *jsonvalue.Value {
	copied := b.shell(v, parent)
	if b.err != nil {
		return copied
	}
	if target := b.Targets[v]; target != nil {
		copied.Text = in.rootURI + b.fragmentOf(target)
	}
	metaSchema, isSchema := b.MetaSchemas[v]
	if isSchema && v.Kind == jsonvalue.Object && metaSchema != in.metaSchema {
		return b.inOwnDraft(v, parent, metaSchema)
	}
	for _, item := range v.Items {
		copied.Items = append(copied.Items, b.value(item, copied, in))
	}
	for _, member := range v.Members {
		if !isSchema || !schema.Names(member.Name) && member.Name != "$schema" {
			copied.Add(member.Name, b.value(member.Value, copied, in))
		}
	}
	return copied
}

// inOwnDraft copies a schema whose draft is not the one around it. Only a schema with an identifier can declare its own.
func (b *bundler) inOwnDraft(v, parent *jsonvalue.Value, metaSchema string) *jsonvalue.Value {
	copied := b.value(v, parent, scope{metaSchema, rootID})
	if v.Get("$ref") != nil { // beside which the old drafts ignore an identifier
		b.origins[copied] = v
		list := jsonvalue.NewArray(copied)
		copied.Parent = list
		copied = &jsonvalue.Value{Kind: jsonvalue.Object, Parent: parent}
		add(copied, "allOf", list)
	}
	b.identified++
	identify(copied, "urn:logitgate:part-"+strconv.Itoa(b.identified), metaSchema)
	return copied
}

// identify gives a schema its draft, and its identifier as both draft 4 and the later ones spell it.
func identify(v *jsonvalue.Value, id, metaSchema string) {
	add(v, "$schema", jsonvalue.NewString(metaSchema))
	add(v, "$id", jsonvalue.NewString(id))
	add(v, "id", jsonvalue.NewString(id))
}

func add(object *jsonvalue.Value, name string, value *jsonvalue.Value) {
	value.Parent = object
	object.Add(name, value)
}

// fragmentOf returns where a target is in the bundle. At its first mention it is named, and queued to be copied.
func (b *bundler) fragmentOf(target *jsonvalue.Value) string {
	if b.fragments[target] == "" {
		name := b.nameOf(target)
		b.uses[name]++
		if n := b.uses[name]; n > 1 {
			name += "-" + strconv.Itoa(n) // no other name has a hyphen
		}
		b.fragments[target] = "#/$defs/" + name
		b.targets = append(b.targets, jsonvalue.Member{Name: name, Value: target})
	}
	return b.fragments[target]
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_]`)

// nameOf returns the key that a target has in its document, or else the name of its file.
func (b *bundler) nameOf(target *jsonvalue.Value) string {
	name, _, _ := strings.Cut(filepath.Base(b.files.paths[documentOf(target)]), ".")
	for _, member := range target.Parent.AsMembers() {
		if member.Value == target {
			name = member.Name
		}
	}
	return cmp.Or(notInNames.ReplaceAllString(name, "_"), "_")
}
