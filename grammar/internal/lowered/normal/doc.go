// Package normal turns a JSON Schema into its normal form: a graph of Values that a machine can follow from left to
// right with no dead ends.
//
// # The idea
//
// A schema is a formula, with allOf, anyOf, oneOf, not and if as its connectives. A matcher that followed the formula
// could not tell whether the text so far can still be finished. So the formula is multiplied out beforehand, into a
// union of alternatives that have no connectives, and every alternative without an instance is removed. Then any
// prefix that fits some alternative can be finished.
//
// # Terms
//
//   - An alternative is one member of such a union: a literal, a Text, a set of numbers, an Array or an Object.
//   - A Value is such a union: all that may stand at one place in a document.
//   - An Option is one Value that a key or an item may take. There are several only where the choice helps to meet a
//     need or a count. It has nothing to do with Options, which are the caller's settings.
//   - An atom is a schema or its negation. A node is an atom or a conjunction of atoms. Nodes are interned and are
//     expanded only on demand, which is how a recursive schema comes to an end.
//   - The shapes of a node are its alternatives, one level deep: their keys and items are nodes again.
//   - A need is a condition on an object that several keys could meet, such as "a is absent or b is present".
//     A count is its counterpart for arrays: a bound on how many items match something. Keeping these whole is what
//     stops negations and dependencies from multiplying the alternatives.
//   - A named key is one that an object lists. Any other is a free key, and a Region is a set of free keys that take
//     the same values.
//   - A narrowing leaves out valid values on purpose: the order of keys, closed objects, formats that are
//     generated only in part, and what a style cannot spell (styled.go).
//   - A Progress says how far a machine has come in one array or object.
//
// # An example
//
//	{"type": "object", "properties": {"a": {"type": "integer"}, "b": {"$ref": "#/$defs/loop"}},
//	 "not": {"properties": {"a": {"maximum": 0}}},
//	 "$defs": {"loop": {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/loop"}}}}
//
// First, keywords become shapes (positive.go, negative.go, intersect.go). The root's own keywords give one object,
// with the nodes "integer" for a and "loop" for b. The schema under "not" fails only if a is present and is not at
// most 0, so its negation is one object that requires a, with the node "not (maximum 0)". Intersecting the two objects
// makes a required, with the conjunction of both nodes.
//
// Second, shapes are lowered to the exported types, and the narrowings apply (lower.go, closed.go). Lowering a asks
// for the shapes of that conjunction, which are the integers above 0. The object declares keys, so it is closed, and
// gets no Region. Lowering b gives an Array whose items are the same Value again.
//
// Third, what has no finite instance is pruned (prune.go). The array in b needs an array inside it without end, so b
// loses its only option. Print shows what is left:
//
//	json =
//	  | object
//	      "a": integer(> 0)
//	      "b"?: never
//
// Last, the schema is refused if an output can still hold something that cannot be enforced (unenforced.go).
//
// # Using the result
//
// A machine starts an Array or an Object with Start, and passes the Progress to Take, TakeKey or TakeFree for each
// item or key. Those refuse a step after which the container could not be finished (array.go, object.go, needs.go).
// Costs estimates the bytes that finishing takes, for budgets of tokens, and Ceilings bounds them.
package normal
