package lint

import (
	"fmt"
	"slices"

	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

const (
	// maxDepth is the levels of objects that leave room for a list of records with a group of fields in each.
	maxDepth = 4
	// maxItemProperties is the most keys of an item that still reads as one line.
	maxItemProperties = 6
)

// openEnded matches the names of numbers that have no range to state.
var openEnded = anyWord("id ids timestamp seed")

func (w *walker) checkNumber(v value) {
	lower, upper := v.hasMinimum(), v.hasMaximum()
	if lower && upper || openEnded.MatchString(spaced(v.name)) {
		return
	}
	missing, keywords := "bounds", `"minimum" and "maximum"`
	if lower {
		missing = "upper bound"
		keywords = `"maximum"`
	} else if upper {
		missing = "lower bound"
		keywords = `"minimum"`
	}
	w.report(v.owner(schema.Number), unboundedNumber, "add "+keywords+", at the edge of what your code can use",
		"the number has no %s, so an absurd value is valid", missing)
}

func (v value) hasMinimum() bool {
	return slices.ContainsFunc(v.parts, func(s *schema.Schema) bool { return s.Numbers != nil && s.Numbers.Min != nil })
}

func (v value) hasMaximum() bool {
	return slices.ContainsFunc(v.parts, func(s *schema.Schema) bool { return s.Numbers != nil && s.Numbers.Max != nil })
}

func (v value) hasUniqueItems() bool {
	return slices.ContainsFunc(v.parts, func(s *schema.Schema) bool { return s.Arrays != nil && s.Arrays.UniqueItems })
}

func (w *walker) checkArray(v value) {
	at := v.owner(schema.Array)
	least, most := v.parts.ItemCounts()
	prefix := v.parts.Prefix()
	items := schemafile.PartsOf(v.parts.Item(prefix)...)
	_, listed := items.Enum()
	runsOut := v.hasUniqueItems() && listed != nil // of distinct items to write
	if most == schema.Unbounded && items.Types() != 0 && !runsOut {
		w.report(at, unboundedArray, `add "maxItems"`,
			"the array has no upper bound, so a model that repeats itself runs to the token limit")
	}
	if key := (reportKey{at, complexArrayItems}); most > 1 && !w.judged[key] {
		w.judged[key] = true
		if why := complexity(items); why != "" {
			w.report(at, complexArrayItems, "make the items flat and small, or ask for one item in each call",
				"each item is an object with %s, where models invent and drop keys", why)
		}
	}

	item := value{name: v.name, depth: v.depth, isItem: true, inTool: v.inTool}
	if v.isItem {
		item.depth++
		w.checkDepth(v, schema.Array)
	}
	for i := 0; i <= prefix; i++ {
		item.avoidable = v.avoidable || i >= least
		w.enter(item, v.parts.Item(i)...)
	}
}

// shapes returns a value's parts with each of its branches in turn, or alone if it has none.
func shapes(parts schemafile.Parts) (all []schemafile.Parts) {
	for _, part := range parts {
		for _, branch := range slices.Concat(part.AnyOf, part.OneOf) {
			if len(all) < maxShared {
				all = append(all, parts.With(branch))
			}
		}
	}
	if all == nil {
		return []schemafile.Parts{parts}
	}
	return all
}

func canBe(parts schemafile.Parts, types schema.Types) bool {
	return slices.ContainsFunc(shapes(parts), func(shape schemafile.Parts) bool { return typesOf(shape)&types != 0 })
}

// complexity says what makes an array's items complex objects, if they are.
func complexity(items schemafile.Parts) string {
	for _, shape := range shapes(items) {
		properties := shape.Properties()
		if len(properties) > maxItemProperties {
			return fmt.Sprintf("%d properties", len(properties))
		}
		for _, p := range properties {
			parts := schemafile.PartsOf(p.Schemas...)
			if canBe(parts, schema.Object) || canBe(schemafile.PartsOf(parts.Item(parts.Prefix())...), schema.Object) {
				return fmt.Sprintf("further objects under %.60q", p.Name)
			}
		}
	}
	return ""
}

// checkDepth reports only the first level that is too deep.
func (w *walker) checkDepth(v value, types schema.Types) {
	if v.depth == maxDepth {
		w.report(v.owner(types), deepNesting, "move its content up a level, or split the task into several calls",
			"this is level %d of nesting; past %d, models lose their place", v.depth+1, maxDepth)
	}
}

// keyRules sums up what the parts of an object say about its keys.
type keyRules struct {
	declared       int  // properties
	defaults       int  // properties with a default
	guarded        bool // additionalProperties or unevaluatedProperties constrains the other keys
	patterned      bool // it has patternProperties
	statesRequired bool // it has required, even an empty one, or minProperties
	conditional    bool // further keys may be declared under a condition
}

func keyRulesOf(parts schemafile.Parts, properties []schemafile.Property) (k keyRules) {
	for _, part := range parts {
		k.conditional = k.conditional || len(part.Conditionals()) > 0
		if o := part.Objects; o != nil {
			k.guarded = k.guarded || !schemafile.AllowsAll(o.Additional) || !schemafile.AllowsAll(o.Unevaluated)
			k.patterned = k.patterned || len(o.PatternProperties) > 0
			k.statesRequired = k.statesRequired || o.Required != nil || o.MinProperties > 0
		}
	}
	for _, p := range properties {
		if p.Declared {
			k.declared++
		}
		if schemafile.Parts(p.Schemas).Annotation("default") != nil {
			k.defaults++
		}
	}
	return k
}

func (w *walker) checkObject(v value) {
	properties := v.parts.Properties()
	keys := keyRulesOf(v.parts, properties)
	w.checkDepth(v, schema.Object)
	w.checkOrder(properties)

	inner := value{name: v.name, depth: v.depth + 1, avoidable: true, inTool: v.inTool}
	for _, part := range v.parts.Objects() {
		w.enter(inner, part.Objects.Additional)
		for _, pattern := range part.Objects.PatternProperties {
			w.enter(inner, pattern.Schema)
		}
	}
	noneRequired := !keys.statesRequired && keys.defaults < keys.declared
	for _, p := range properties {
		if p.Declared {
			// The fix for an object that requires nothing takes away the choice of leaving a key out.
			inner.name = p.Name
			inner.avoidable = !p.Required && (!noneRequired || v.inTool)
			w.enter(inner, p.Schemas...)
		} else if keys.declared > 0 && !keys.patterned && !keys.conditional {
			w.reportUndeclared(v, p.Name)
		}
	}
	if noneRequired {
		const fix = `list the keys that must come in "required", or write "required": [] if none must`
		w.report(v.owner(schema.Object), missingRequired, fix, "no key is required, so {} is valid")
	}
	if !keys.guarded {
		w.reportOpen(v, keys)
	}
}

// reportOpen reports an open object, with the fix that would not shut out any of its own keys.
func (w *walker) reportOpen(v value, keys keyRules) {
	const isOpen = "the object is open, so a model can invent keys"
	at := v.owner(schema.Object)
	declaresKeys := func(s *schema.Schema) bool { return len(s.Objects.Properties) > 0 }
	switch {
	case keys.declared == 0 && !keys.patterned:
		w.report(at, openObject, `declare its "properties" and close it, or give "additionalProperties" the schema of its values`,
			"the object takes any keys and values")
	case keys.conditional || slices.ContainsFunc(v.parts.Objects()[1:], declaresKeys):
		w.report(v.parts[0].Source(), openObject, `add "unevaluatedProperties": false, which also sees the keys of its parts`, isOpen)
	default:
		w.report(at, openObject, `add "additionalProperties": false`, isOpen)
	}
}

func (w *walker) reportUndeclared(v value, name string) {
	for _, part := range v.parts.Objects() {
		required := part.Source().Get("required")
		if !w.reported[reportKey{required, undeclaredRequired}] && slices.Contains(part.Objects.Required, name) {
			w.report(required, undeclaredRequired, `declare it under "properties", or correct its spelling`,
				"%.60q is required, but is not among the properties", name)
		}
	}
}
