package normal

import (
	"fmt"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/schema"
)

func normalizeText(store *regular.Store, text string, options Options) (Result, error) {
	document, err := schema.Parse(text)
	if err != nil {
		return Result{}, err
	}
	return Normalize(document.Root, store, options, nil)
}

func mustNormalize(text string) *Value {
	result, err := normalizeText(regular.NewStore(1<<20), text, Options{Order: LooseOrder})
	if err != nil {
		panic(err)
	}
	return result.Root
}

// The schema of the package comment: "not" makes a required and positive, and b has no finite value.
func ExampleNormalize() {
	fmt.Print(Print(mustNormalize(`
		{"type": "object", "properties": {"a": {"type": "integer"}, "b": {"$ref": "#/$defs/loop"}},
		 "not": {"properties": {"a": {"maximum": 0}}},
		 "$defs": {"loop": {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/loop"}}}}`), "json"))
	// Output:
	// json =
	//   | object
	//       "a": integer(> 0)
	//       "b"?: never
}

// Where the branches of a oneOf overlap, each loses what the other has.
func ExampleNormalize_oneOf() {
	fmt.Print(Print(mustNormalize(`{"type": "integer", "oneOf": [{"maximum": 5}, {"minimum": 3}]}`), "json"))
	// Output: json = integer(< 3) | integer(> 5)
}

// A dependency is one need, and not two alternatives.
func ExampleNormalize_need() {
	fmt.Print(Print(mustNormalize(`{"type": "object", "dependentRequired": {"card": ["expiry"]},
		"properties": {"card": {"type": "string"}, "expiry": {"type": "string", "pattern": "^[0-9]{4}$"}}}`), "json"))
	// Output:
	// json =
	//   | object(must meet need 1)
	//       "card"?: string | absent [meets need 1]
	//       "expiry"?: string(length = 4, matches [0-9]*) [meets need 1]
}

func ExampleNormalize_recursive() {
	fmt.Print(Print(mustNormalize(`{"type": ["null", "array"], "items": {"$ref": "#"}, "contains": {"type": "null"}}`), "tree"))
	// Output:
	// tree =
	//   | null
	//   | array(count 1 >= 1)
	//       [0...]: tree | null [adds to count 1]
}

// With room for one key, "card" is not offered, since "expiry" could not follow it.
func ExampleObject_NextKeys() {
	object := mustNormalize(`{"type": "object", "maxProperties": 1, "dependentRequired": {"card": ["expiry"]},
		"properties": {"card": {}, "expiry": {}, "name": {}}}`).Objects[0]
	budget := work.Budget(1000)
	object.NextKeys(object.Start(), &budget, func(key int) { fmt.Println(object.Keys[key].Spelled) })
	// Output:
	// "expiry"
	// "name"
}

func ExampleObject_TakeKey() {
	object := mustNormalize(`{"type": "object", "properties": {"a": {}}, "required": ["a"]}`).Objects[0]
	budget := work.Budget(1000)
	empty := object.Start()
	afterA, ok := object.TakeKey(empty, 0, object.Keys[0].Options[0], &budget)
	fmt.Println(object.CanClose(empty), ok, object.CanClose(afterA))
	// Output: false true true
}
