// Package validate judges a model's text against a JSON Schema, and mends the slips that need no guess.
//
// It reads schemas as the engine does, so whatever a mask allows is valid here. It shares the engine's schema parser,
// and runs the engine itself on patterns and formats. The other keywords it checks with code of its own.
//
// # Judging
//
// A judge checks one value, within a limit on its work. It first applies the keywords as JSON Schema defines them
// (keywords.go, applicators.go). If objects are read as closed, it then looks for keys that nothing declares
// (closed.go). Which keys are declared depends on the branches that a value takes, so that step has terms of its own:
//
//   - A part is a subschema that applies to a value.
//   - A choice is a list of parts of which one applies, such as the branches of an anyOf. A $ref is a choice of one.
//   - A shape is all the parts that apply to a value, once each choice is made (shape.go).
//   - A stray is a key that a shape does not allow, or an item past the end of its tuple (strays.go).
//
// Take {"anyOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]} and the value {"a": 1, "x": 2}. The value
// passes both branches, so it has two shapes: the root with the first branch, in which x is a stray, and the root with
// the second, in which a and x are. A value needs only one shape, so the judge takes that with the fewest strays, and
// reports /x.
//
// # Mending
//
// Receive hands a text that is not valid to a mender (mend.go). That takes off fences and call markup (markup.go),
// respells escapes (escapes.go), renames aliases (aliases.go), and drops invented keys. It drops a key only if it is a
// stray in every shape that the value could have. Above, that is x and not a, so the result is {"a":1}.
package validate
