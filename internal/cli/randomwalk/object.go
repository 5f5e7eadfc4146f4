package randomwalk

import (
	"cmp"
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// An object is a JSON object that is being written.
type object struct {
	guide
	written map[string]bool
}

// object writes the keys that it has planned, and then whatever the masks demand before they let it end.
func (w *Walker) object(g guide) {
	w.takeByte('{')
	o := object{g, map[string]bool{}}
	names, freeKeys := w.planKeys(g)
	for _, name := range names {
		w.namedMember(o, name)
	}

	var candidates []string // the keys that an object which cannot end may be waiting for
	least := leastMembers(g.all())
	for w.err == nil {
		w.blanks(`",}`)
		if w.allowsByte('}') {
			freeKeys--
			if freeKeys < 0 || !w.freeMember(o) {
				w.takeByte('}')
				return
			}
			continue
		}
		if candidates == nil {
			candidates = append(requiredKeys(g.all()), mentionedKeys(g.all())...)
		}
		if len(o.written) > least+len(candidates)+w.patience {
			w.fail(ErrUnfinished)
		}
		// Where any key will do, the first that is declared may be the one that recurses.
		if len(o.written) < least && w.isRecursing(g) && w.freeMember(o) {
			continue
		}
		if !w.anyMember(o, candidates) {
			w.deadEnd("an object can neither end nor go on")
		}
	}
}

// planKeys returns the names to try in order, and how many keys of the masks' choosing to add. Deciding on every key
// first keeps a recursive member from using up the visits of those after it.
func (w *Walker) planKeys(g guide) (names []string, freeKeys int) {
	required := requiredKeys(g.chosen)
	isRequired := set(required)
	for _, s := range g.chosen {
		if s.Objects == nil {
			continue
		}
		for _, property := range s.Objects.Properties {
			if isRequired[property.Name] || w.curious(s) {
				names = append(names, property.Name)
			}
		}
		if w.curious(s) {
			freeKeys += len(s.Objects.PatternProperties)
			if extra := s.Objects.Additional; extra != nil && extra.Types != 0 {
				freeKeys++
			}
		}
	}
	if w.depth < shallow && w.chance(0.15) {
		freeKeys++
	}
	return append(names, required...), freeKeys
}

// leastMembers returns the most members that any of the schemas could demand.
func leastMembers(schemas []*schema.Schema) (least int) {
	for _, s := range schemas {
		if s.Objects == nil {
			continue
		}
		least = max(least, s.Objects.MinProperties)
		if s.Objects.MaxProperties != schema.Unbounded { // under not, it is a least count too
			least = max(least, s.Objects.MaxProperties)
		}
	}
	return least
}

// anyMember writes a member with the first of the names that the masks allow, or else with a key of their choosing.
func (w *Walker) anyMember(o object, names []string) bool {
	for _, name := range names {
		if w.namedMember(o, name) {
			return true
		}
	}
	return w.freeMember(o)
}

func requiredKeys(schemas []*schema.Schema) (names []string) {
	for _, s := range schemas {
		if s.Objects != nil {
			names = append(names, s.Objects.Required...)
		}
	}
	return names
}

// mentionedKeys lists the keys that other keywords than required can make necessary.
func mentionedKeys(schemas []*schema.Schema) (names []string) {
	for _, s := range schemas {
		if s.Objects == nil {
			continue
		}
		for _, dependency := range s.Objects.DependentRequired {
			names = append(names, dependency.Required...)
			names = append(names, dependency.Name)
		}
		for _, property := range slices.Concat(s.Objects.Properties, s.Objects.DependentSchemas) {
			names = append(names, property.Name)
		}
	}
	return names
}

// separate writes what comes before a key, and reports whether one may follow.
func (w *Walker) separate(o object) bool {
	if len(o.written) > 0 {
		if !w.takeByte(',') {
			return false
		}
		w.blanks(`"`)
		if !w.allowsByte('"') {
			w.deadEnd("no key can follow a comma")
		}
	}
	return w.allowsByte('"')
}

// namedMember writes a member with the given key, if the masks allow it here.
func (w *Walker) namedMember(o object, name string) bool {
	start := w.position
	if o.written[name] || !w.separate(o) || !w.write(string(jsonvalue.AppendQuoted(nil, name))) {
		w.position = start
		return false
	}
	w.memberValue(o, name, "")
	return true
}

// freeMember writes a member with a key of the masks' choosing, if they allow one.
func (w *Walker) freeMember(o object) bool {
	if !w.separate(o) {
		return false
	}
	var patterns []string
	for _, s := range o.all() {
		if s.Objects != nil {
			for _, property := range s.Objects.PatternProperties {
				patterns = append(patterns, property.Name)
			}
		}
	}
	keys := w.expand(o.descend(func(s *schema.Schema) []*schema.Schema {
		if s.Objects == nil {
			return nil
		}
		return []*schema.Schema{s.Objects.PropertyNames}
	}))
	start := len(w.text)
	pattern := w.string(keys, patterns)
	if key, err := jsonvalue.Parse(string(w.text[start:])); err != nil {
		w.fail(err)
	} else {
		w.memberValue(o, key.Text, pattern)
	}
	return true
}

// memberValue writes the colon and the value of a key, which may have been made to match a pattern.
func (w *Walker) memberValue(o object, name, pattern string) {
	o.written[name] = true
	w.blanks(":")
	if !w.takeByte(':') {
		w.deadEnd("no colon can follow a key")
	}
	g := o.descend(func(s *schema.Schema) []*schema.Schema {
		if s.Objects == nil {
			return nil
		}
		found := w.property(s.Objects, name)
		for _, property := range s.Objects.PatternProperties {
			if found == nil && property.Name == pattern {
				found = property.Schema
			}
		}
		return []*schema.Schema{cmp.Or(found, s.Objects.Additional, s.Objects.Unevaluated)}
	})
	for _, s := range o.all() {
		if s.Objects != nil {
			for _, property := range s.Objects.PatternProperties {
				g.others = append(g.others, property.Schema)
			}
		}
	}
	w.value(g)
}

// property returns the schema that is declared for a key, or nil.
func (w *Walker) property(o *schema.Objects, name string) *schema.Schema {
	byName, ok := w.properties[o]
	if !ok {
		byName = make(map[string]*schema.Schema, len(o.Properties))
		for _, property := range o.Properties {
			byName[property.Name] = property.Schema
		}
		w.properties[o] = byName
	}
	return byName[name]
}
