package constraint

import (
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

const (
	// EveryItem stands for every item of an array, in the pointer of an enum.
	EveryItem = "*"
	// MaxWord is the most characters that a model may write in place of a member.
	MaxWord = 64

	// maxVisits bounds the search for one enum, in which references could lead along very many paths.
	maxVisits = 1000
)

var (
	// listingKeywords are those by which a subschema can list its values.
	listingKeywords = []string{"type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}
	branchKeywords  = []string{"anyOf", "oneOf", "allOf"}

	ownWord = jsonvalue.NewObject("type", "string", "maxLength", jsonvalue.NewInteger(MaxWord))
)

// An Opener changes chosen enums of a schema so that they also take any short string: the model's own word.
type Opener struct {
	Root  *jsonvalue.Value                   // the schema as it was written, into which references lead
	Hint  string                             // is added to the description of each enum that is opened
	Admit func(copied *jsonvalue.Value) bool // is asked before a reference is replaced by a copy of its target

	members []*jsonvalue.Value
	visits  int
}

// Open returns a schema in which the enum of the values at a pointer is open, and that enum's members. There are none if
// it finds no enum. The schema is Root, or what Open has made of it. Other uses of a shared definition stay as they are.
func (o *Opener) Open(s *jsonvalue.Value, pointer string) (opened *jsonvalue.Value, members []*jsonvalue.Value) {
	o.members = nil
	o.visits = 0
	opened = o.open(s, slices.Collect(jsontext.Pointer(pointer).Tokens()))
	if o.visits > maxVisits {
		return s, nil
	}
	return opened, o.members
}

// open returns s itself if it has no enum at the path.
func (o *Opener) open(s *jsonvalue.Value, path []string) *jsonvalue.Value {
	if !o.visit(s) {
		return s
	}
	if len(path) == 0 {
		return o.openEnum(s)
	}
	if s.At("$ref") != nil && !schema.Asserts(s.Without("$ref")) {
		return o.openTarget(s, path)
	}

	if items := s.At("items"); path[0] == EveryItem {
		s = replaced(s, "items", o.open(items, path[1:]))
	}
	properties := s.At("properties")
	s = replaced(s, "properties", replaced(properties, path[0], o.open(properties.At(path[0]), path[1:])))
	for _, keyword := range branchKeywords {
		s = o.openBranches(s, keyword, path)
	}
	return s
}

func (o *Opener) visit(s *jsonvalue.Value) bool {
	o.visits++
	return s.Is(jsonvalue.Object) && o.visits <= maxVisits
}

// replaced returns an object with another value for a member, or the object itself if the value is the same.
func replaced(object *jsonvalue.Value, name string, value *jsonvalue.Value) *jsonvalue.Value {
	if object.At(name) == value {
		return object
	}
	return object.With(name, value)
}

// openTarget puts a copy in the place of a reference, if its target has the enum.
func (o *Opener) openTarget(s *jsonvalue.Value, path []string) *jsonvalue.Value {
	target := o.target(s)
	opened := o.open(target, path)
	if opened == target {
		return s
	}
	if !o.Admit(target) {
		o.visits = maxVisits + 1
	}
	return opened.Without("$id", "$anchor", "$schema").WithAll(s.Without("$ref"))
}

// target returns what a subschema's $ref points to in Root, or nil.
func (o *Opener) target(s *jsonvalue.Value) *jsonvalue.Value {
	fragment, isLocal := strings.CutPrefix(s.GetText("$ref"), "#")
	pointer, err := url.PathUnescape(fragment)
	if !isLocal || err != nil || !jsontext.Pointer(pointer).IsValid() {
		return nil
	}
	return o.Root.Find(pointer)
}

func (o *Opener) openBranches(s *jsonvalue.Value, keyword string, path []string) *jsonvalue.Value {
	branches := s.At(keyword).AsItems()
	opened := make([]*jsonvalue.Value, len(branches))
	for i, branch := range branches {
		opened[i] = o.open(branch, path)
	}
	switch {
	case slices.Equal(opened, branches):
		return s
	case keyword == "oneOf" && s.At("anyOf") == nil:
		// The enum may be what kept the branches apart.
		return s.Without("oneOf", "discriminator").With("anyOf", jsonvalue.NewArray(opened...))
	}
	return s.With(keyword, jsonvalue.NewArray(opened...))
}

// openEnum turns {"enum": ["a"]} into {"anyOf": [{"enum": ["a"]}, {"type": "string", "maxLength": 64}]}, with the hint.
func (o *Opener) openEnum(s *jsonvalue.Value) *jsonvalue.Value {
	members := o.listed(s)
	if members == nil {
		return s
	}
	o.members = append(o.members, members...)
	listing := jsonvalue.NewObject()
	for _, member := range s.Members {
		if slices.Contains(listingKeywords, member.Name) {
			listing.Add(member.Name, member.Value)
		}
	}
	description := strings.TrimSpace(s.GetText("description") + " " + o.Hint)
	return s.Without(listingKeywords...).WithAll(
		jsonvalue.NewObject("anyOf", jsonvalue.NewArray(listing, ownWord), "description", description))
}

// listed returns the values that a subschema allows, or nil if it does not list them.
func (o *Opener) listed(s *jsonvalue.Value) (members []*jsonvalue.Value) {
	switch {
	case !o.visit(s):
		return nil
	case s.At("enum") != nil:
		return s.At("enum").AsItems()
	case s.Get("const") != nil:
		return []*jsonvalue.Value{s.Get("const")}
	case s.GetText("type") == "null":
		return []*jsonvalue.Value{jsonvalue.NewNull()}
	case s.At("$ref") != nil:
		return o.listed(o.target(s))
	case len(s.At("allOf").AsItems()) == 1:
		return o.listed(s.At("allOf").Items[0])
	}
	for _, branch := range slices.Concat(s.At("anyOf").AsItems(), s.At("oneOf").AsItems()) {
		ofBranch := o.listed(branch)
		if ofBranch == nil {
			return nil
		}
		members = append(members, ofBranch...)
	}
	return members
}
