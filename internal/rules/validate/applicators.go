package validate

import (
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// maxBranchesShown is how many alternatives a message explains.
const maxBranchesShown = 4

// checkApplicators applies the keywords that apply other subschemas to the same value.
func (j *judge) checkApplicators(v *jsonvalue.Value, s *schema.Schema) {
	j.check(v, s.Ref)
	for i := 0; i < len(s.AllOf) && !j.done(); i++ {
		j.check(v, s.AllOf[i])
	}
	if s.AnyOf != nil && !j.done() && j.countPassing(v, s.AnyOf, 1) == 0 {
		j.failChoice(v, s.AnyOf)
	}
	if s.OneOf != nil && !j.done() {
		switch j.countPassing(v, s.OneOf, 2) {
		case 0:
			j.failChoice(v, s.OneOf)
		case 2:
			j.fail(v, `fits several alternatives of "oneOf", and must fit exactly one`)
		}
	}
	if s.Not != nil && !j.done() && j.passes(v, s.Not) {
		j.fail(v, `fits the schema under "not", which is forbidden`)
	}
	if s.If != nil && !j.done() {
		if j.passes(v, s.If) {
			j.check(v, s.Then)
		} else {
			j.check(v, s.Else)
		}
	}
}

// countPassing counts the branches that v passes, and stops when it has enough.
func (j *judge) countPassing(v *jsonvalue.Value, branches []*schema.Schema, enough int) (count int) {
	for i := 0; i < len(branches) && count < enough && j.stuck == nil; i++ {
		if j.passes(v, branches[i]) {
			count++
		}
	}
	return count
}

// failChoice reports the faults of the branch that the model evidently meant, or else the first fault of each.
func (j *judge) failChoice(v *jsonvalue.Value, branches []*schema.Schema) {
	if j.quiet {
		j.fail(v, "fits none of the alternatives")
		return
	}
	meant := slices.DeleteFunc(slices.Clone(branches), func(s *schema.Schema) bool { return !j.resembles(v, s) })
	if len(meant) == 1 {
		j.check(v, meant[0])
		return
	}
	if len(meant) == 0 {
		meant = branches
	}
	var faults findings
	for _, s := range meant[:min(len(meant), maxBranchesShown)] {
		faults = append(faults, j.firstFinding(v, s))
	}
	j.fail(v, "fits none of the %d alternatives%s", len(branches), faults)
}

// resembles reports whether v has the type that s wants, and the constants that tag it.
func (j *judge) resembles(v *jsonvalue.Value, s *schema.Schema) bool {
	for ; s != nil && j.spend(1+len(v.Members)); s = s.Ref {
		if !j.hasType(v, s) {
			return false
		}
		for _, member := range v.Members {
			tag := j.nodes[s.Serial()].properties[member.Name]
			if tag != nil && len(tag.Enum) == 1 && !j.inEnum(member.Value, tag) {
				return false
			}
		}
	}
	return true
}

// checkUnevaluated applies unevaluatedItems or unevaluatedProperties to what no other keyword has covered.
func (j *judge) checkUnevaluated(v *jsonvalue.Value, s *schema.Schema) {
	rest := unevaluatedSchema(v, s)
	if rest == nil || j.done() {
		return
	}
	applied := j.applied(v, s)
	// The unevaluated keywords of the other parts count as evaluating, but not the one that is being checked.
	for i, item := range v.Items {
		evaluates := func(p part) bool { return j.evaluatesItem(p.Schema, i, item, p.Schema != s) }
		if !j.done() && !slices.ContainsFunc(applied, evaluates) {
			j.check(item, rest)
		}
	}
	for _, member := range v.Members {
		evaluates := func(p part) bool { return j.evaluatesKey(p.Schema, member.Name, p.Schema != s) }
		switch {
		case j.done() || slices.ContainsFunc(applied, evaluates):
		case isFalse(rest):
			j.failKey(member.Value, applied)
		default:
			j.check(member.Value, rest)
		}
	}
}

func unevaluatedSchema(v *jsonvalue.Value, s *schema.Schema) *schema.Schema {
	switch {
	case v.Kind == jsonvalue.Array && s.Arrays != nil:
		return s.Arrays.Unevaluated
	case v.Kind == jsonvalue.Object && s.Objects != nil:
		return s.Objects.Unevaluated
	}
	return nil
}

// applied returns s and the subschemas that annotate v with it. Those that must pass are taken to, since a fault
// in one is reported by itself, and should not make its other keys look unknown too.
func (j *judge) applied(v *jsonvalue.Value, s *schema.Schema) shape {
	all := shape{{Schema: s}}
	seen := map[*schema.Schema]bool{s: true, nil: true}
	for i := 0; i < len(all) && j.stuck == nil; i++ {
		for _, c := range j.choicesIn(v, all[i]) {
			for _, part := range c {
				if j.spend(1) && !seen[part.Schema] && (len(c) == 1 || j.passes(v, part.Schema)) {
					all = append(all, part)
					seen[part.Schema] = true
				}
			}
		}
	}
	return all
}

// evaluatesItem reports whether s has a keyword of its own for the item at index i.
func (j *judge) evaluatesItem(s *schema.Schema, i int, item *jsonvalue.Value, withUnevaluated bool) bool {
	k := s.Arrays
	if !j.spend(1) || k == nil {
		return false
	}
	if itemSchema(k, i) != nil || withUnevaluated && k.Unevaluated != nil {
		return true
	}
	return k.Contains != nil && j.passes(item, k.Contains)
}

// evaluatesKey reports whether s has a keyword of its own for a key.
func (j *judge) evaluatesKey(s *schema.Schema, key string, withUnevaluated bool) bool {
	k := s.Objects
	if !j.spend(1) || k == nil {
		return false
	}
	return k.Additional != nil || withUnevaluated && k.Unevaluated != nil || j.declared(s, key) != nil
}
