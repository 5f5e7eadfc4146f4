package conformance

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"logitgate/grammar"
	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/validator"
)

// A difference is sorted by experiment. The trial is eased in one way after another, and put again to the engine that
// rejected it. The kind is the easing after which that engine allows the text.

const (
	unsorted    = "unsorted"
	notJSON     = "not-json"
	repeatedKey = "repeated-key"
	longNumber  = "long-number"
	invalid     = "invalid"
)

// An easing removes one possible reason for a rejection, from the text, the options or the schema.
type easing struct {
	kind  string
	apply func(*trial)
}

var (
	sharedEasings = []easing{
		{"blanks", func(q *trial) { q.text = dropBlanks(q.text) }},
		{"escapes", func(q *trial) { q.text = rewrite(q.text, func(*jsonvalue.Value) {}) }},
		{"number-spelling", func(q *trial) { q.text = rewrite(q.text, spellPlainly) }},
		{"key-order", func(q *trial) { q.anyOrder = true }},
		{"undeclared-key", func(q *trial) { q.open = true }},
		{"format", without("format")},
	}
	// ourEasings are all the reasons that we may have for rejecting a valid text.
	ourEasings = slices.Concat(sharedEasings, []easing{
		{"lone-surrogate", func(q *trial) { q.text = surrogate.ReplaceAllString(q.text, "x") }},
	})
	theirEasings = slices.Concat(sharedEasings, []easing{
		{"pattern", without("pattern")},
		{"string-length", without("minLength", "maxLength")},
		{"number-range", without("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")},
		{"key-pattern", func(q *trial) { q.schema = rewrite(q.schema, allowAnyKeys) }},
		{"newer-keyword", dropConstInDraft4},
		{"nullable", func(q *trial) { q.schema = rewrite(q.schema, listNull) }},
		{"implied-type", func(q *trial) { q.schema = rewrite(q.schema, stateAllTypes) }},
	})
)

func onlyOursKind(q trial, oracle *validator.Schema, theirs engine) string {
	if oracle.Validate(q.text) != nil {
		return unsorted
	}
	return firstThatHelps(theirEasings, q, theirs)
}

func onlyTheirsKind(q trial, oracle *validator.Schema, ours engine) string {
	if !json.Valid([]byte(q.text)) || !utf8.ValidString(q.text) {
		return notJSON
	}
	if holds(q.text, func(v *jsonvalue.Value) bool { return v.Repeats }) {
		return repeatedKey
	}
	// This comes before the validator, which cannot hold such numbers.
	if holds(q.text, isLongNumber) {
		return longNumber
	}
	if oracle.Validate(q.text) != nil {
		return invalid
	}
	kind := firstThatHelps(ourEasings, q, ours)
	if kind == unsorted && holds(rewrite(q.text, spellPlainly), isLongNumber) { // such as 7e154 where no exponent is allowed
		return longNumber
	}
	return kind
}

func firstThatHelps(easings []easing, q trial, rejecter engine) string {
	for _, e := range easings {
		before := q
		e.apply(&q)
		if q == before {
			continue
		}
		if allowed, _ := rejecter.allows(q); allowed {
			return e.kind
		}
	}
	return unsorted
}

var (
	stringOrBlanks = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[ \t\r\n]+`)
	manyDigits     = regexp.MustCompile(`\d{33}|[eE][-+]?\d{4}`)
	surrogate      = regexp.MustCompile(`\\ud[89a-f][0-9a-f]{2}`)
)

func dropBlanks(text string) string {
	return stringOrBlanks.ReplaceAllStringFunc(text, func(found string) string { return strings.Trim(found, " \t\r\n") })
}

// rewrite changes each value of a JSON text, and writes the result without blanks or needless escapes.
func rewrite(text string, change func(*jsonvalue.Value)) string {
	root, err := jsonvalue.Parse(text)
	if err != nil {
		return text
	}
	for queue := []*jsonvalue.Value{root}; len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		change(v)
		queue = append(queue, v.Items...)
		for _, member := range v.Members {
			queue = append(queue, member.Value)
		}
	}
	return string(jsonvalue.AppendCompact(nil, root))
}

// holds reports whether any value in a JSON text passes a test.
func holds(text string, test func(*jsonvalue.Value) bool) (found bool) {
	rewrite(text, func(v *jsonvalue.Value) { found = found || test(v) })
	return found
}

func isLongNumber(v *jsonvalue.Value) bool {
	return v.Kind == jsonvalue.Number && manyDigits.MatchString(v.Text)
}

func spellPlainly(v *jsonvalue.Value) {
	if number, err := decimal.Parse(v.Text); v.Kind == jsonvalue.Number && err == nil {
		v.Text = number.Plain()
	}
}

// allowAnyKeys puts "additionalProperties": true in the place of patterns for keys.
func allowAnyKeys(v *jsonvalue.Value) {
	if isMapOfSchemas(v) || v.Get("patternProperties") == nil && v.Get("propertyNames") == nil {
		return
	}
	v.Members = slices.DeleteFunc(v.Members, func(m jsonvalue.Member) bool {
		return m.Name == "patternProperties" || m.Name == "propertyNames" || m.Name == "additionalProperties"
	})
	v.Members = append(v.Members, jsonvalue.Member{Name: "additionalProperties", Value: &jsonvalue.Value{Kind: jsonvalue.True}})
}

// listNull spells OpenAPI's nullable as a list of types.
func listNull(v *jsonvalue.Value) {
	nullable, name := v.Get("nullable"), v.GetText("type")
	if nullable != nil && nullable.Kind == jsonvalue.True && name != "" {
		types, _ := jsonvalue.Parse(`["null",` + strconv.Quote(name) + `]`)
		*v.Get("type") = *types
	}
}

func dropConstInDraft4(q *trial) {
	if strings.Contains(q.schema, "json-schema.org/draft-04/") {
		without("const")(q)
	}
}

// stateAllTypes lists every type in a schema that has keywords for objects or arrays, and states no type.
func stateAllTypes(v *jsonvalue.Value) {
	if v.Get("type") != nil || v.Get("$ref") != nil || isMapOfSchemas(v) {
		return
	}
	for _, keyword := range []string{"properties", "additionalProperties", "unevaluatedProperties", "items", "prefixItems"} {
		if v.Get(keyword) != nil {
			types, _ := jsonvalue.Parse(`["object","array","string","number","boolean","null"]`)
			v.Members = append(v.Members, jsonvalue.Member{Name: "type", Value: types})
			return
		}
	}
}

func isMapOfSchemas(v *jsonvalue.Value) bool {
	if v.Parent == nil || isMapOfSchemas(v.Parent) {
		return false
	}
	return v.Parent.Get("properties") == v || v.Parent.Get("definitions") == v || v.Parent.Get("$defs") == v
}

// without removes keywords whose values are scalars. A property of the same name holds a schema, and so stays.
func without(keywords ...string) func(*trial) {
	return func(q *trial) {
		q.schema = rewrite(q.schema, func(v *jsonvalue.Value) {
			v.Members = slices.DeleteFunc(v.Members, func(m jsonvalue.Member) bool {
				return slices.Contains(keywords, m.Name) && m.Value.Kind != jsonvalue.Object
			})
		})
	}
}

// refusalKinds are the schemas that xgrammar compiles by leaving part of them out, each with a phrase of our refusal.
var refusalKinds = []struct{ kind, phrase string }{
	{"unique-items", "uniqueItems"},
	{"outside-reference", "is outside this document"},
	{"mistaken-root", "is not a keyword"},
	{"pattern-feature", "unsupported backreference"},
	{"too-large", "too large"},
	{"unsatisfiable", "unsatisfiable"},
}

func refusalKind(refusal *grammar.Error) string {
	for _, k := range refusalKinds {
		if strings.Contains(refusal.Error(), k.phrase) {
			return k.kind
		}
	}
	return unsorted
}

func kindNames() []string {
	names := []string{notJSON, repeatedKey, longNumber, invalid}
	for _, e := range slices.Concat(ourEasings, theirEasings) {
		names = append(names, e.kind)
	}
	for _, k := range refusalKinds {
		names = append(names, k.kind)
	}
	return names
}
