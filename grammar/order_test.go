package grammar

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
)

// arrangements visits every list of distinct keys that starts with the given ones, and reports whether any visit did.
func arrangements(keys, start []string, visit func(list []string, anyLonger bool) bool) bool {
	anyLonger := false
	for _, key := range keys {
		if !slices.Contains(start, key) && arrangements(keys, append(slices.Clip(start), key), visit) {
			anyLonger = true
		}
	}
	return visit(start, anyLonger) || anyLonger
}

// Loose order takes what any order does, if the required keys are in turn. It stops a key exactly when no such
// object starts so.
func TestLooseOrderIsExact(t *testing.T) {
	conditions := []string{
		`"title": "none"`, `"minProperties": 3`, `"maxProperties": 3`, `"dependentRequired": {"b": ["d"], "c": ["a"]}`,
		`"not": {"required": ["a", "c", "x"]}`, `"dependentRequired": {"d": ["x"]}, "maxProperties": 4`,
	}
	keys := []string{`"a"`, `"b"`, `"c"`, `"d"`, `"x"`}
	c := NewCompiler(testvocab.Small(), 0)
	requiredLists := [][]string{nil, {`"b"`}, {`"a"`, `"c"`}, {`"b"`, `"d"`}, {`"a"`, `"b"`, `"d"`}}
	for round := range len(requiredLists) * len(conditions) {
		required := requiredLists[round/len(conditions)]
		schema := fmt.Sprintf(`{"properties": {"a": {}, "b": {}, "c": {}, "d": {}}, "patternProperties": {"^x$": {}}, "required": [%s], %s}`,
			strings.Join(required, ","), conditions[round%len(conditions)])
		loose := mustCompile(t, c, Spec{JSONSchema, schema, Options{Order: LooseOrder}}).Start()
		unordered := mustCompile(t, c, Spec{JSONSchema, schema, Options{Order: AnyOrder}}).Start()
		arrangements(keys, nil, func(list []string, goesOn bool) bool {
			text := "{"
			if len(list) > 0 {
				text += strings.Join(list, ":1,") + ":1"
			}
			written := slices.DeleteFunc(slices.Clone(list), func(key string) bool { return !slices.Contains(required, key) })
			_, valid := feeds(unordered, text+"}")
			valid = valid && slices.IsSorted(written)
			if _, got := feeds(loose, text+"}"); got != valid {
				t.Fatalf("%s: %s} is allowed: %t", schema, text, got)
			}
			if _, got := feeds(loose, text); got != (valid || goesOn) {
				t.Fatalf("%s: %s may begin an object: %t", schema, text, got)
			}
			return valid
		})
	}
}

func TestOptionsThatSayTheDefaultShareItsDigest(t *testing.T) {
	digest := func(options Options) [32]byte {
		source, err := Parse(Spec{JSONSchema, `{}`, options})
		if err != nil {
			t.Fatal(err)
		}
		return source.Digest()
	}
	if digest(Options{}) != digest(Options{Order: DefaultOrder, ClosedObjects: true}) {
		t.Error("the defaults have two digests")
	}
	if digest(Options{}) == digest(Options{OpenObjects: true}) || digest(Options{Order: LooseOrder}) == digest(Options{Order: DeclaredOrder}) {
		t.Error("different options have one digest")
	}
	if _, err := Parse(Spec{JSONSchema, `{}`, Options{OpenObjects: true, ClosedObjects: true}}); err == nil {
		t.Error("objects are both open and closed")
	}
}
