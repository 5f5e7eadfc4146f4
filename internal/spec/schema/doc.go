// Package schema reads a JSON Schema of any draft into one resolved form.
//
// Differences between drafts and dialects end here: a Schema means what its fields say in draft 2020-12. References
// are pointers, so a document is a graph, perhaps with cycles. Subschemas with the same content are one Schema.
//
// Some terms. An assertion is a keyword that constrains a value, and an annotation one that only describes it. An
// applicator, such as allOf, applies subschemas. A resource is the root, or a subschema with an identifier; references
// are relative to the resource that holds them. A note tells the author of something that has no effect.
//
// Parse takes this text through five steps:
//
//		{"name": "answer", "schema": {
//		  "type": "object",
//		  "properties": {"a": {"$ref": "#/$defs/n"}, "b": {"type": "integer", "maximun": 9}},
//		  "$defs": {"n": {"type": "integer"}}}}
//
//	 1. The wrapper comes off, which leaves the value of "schema" (wrapper.go).
//	 2. Each schema object's members are sorted into keywords, less those that its draft lacks (keywords.go). "maximun"
//	    is none, and gets a note because it is one edit from "maximum" (spelling.go).
//	 3. The keywords fill a Schema, subschemas first (read.go, typed.go). The $ref of a is only looked up, and its target
//	    is queued (resolve.go, names.go).
//	 4. Each Schema is interned: one with the same content as an earlier one is replaced by that (intern.go). When the
//	    queued n is read, it turns out to be the same Schema as b.
//	 5. The references are filled in, so that a's Ref is b. A root with no reference is checked for the mistakes that
//	    would leave the output free, such as properties without "properties" (mistake.go).
//
// Only what the root reaches is read, and nothing is fetched. walk.go has the ways to go through the result, and links.go
// tells a command where references lead among files.
package schema
