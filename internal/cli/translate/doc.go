// Package translate rewrites schemas and tools into a provider's strict form, and lists what that changes.
//
// A dialect is a table of what one provider supports (dialect.go). envelope.go writes its wrappers and tools. A dialect
// with all of JSON Schema gets each schema as it is, spelled as draft 2020-12 (whole.go). For the others a schema is
// rebuilt. Take this one, for openai:
//
//		{"type": "object", "allOf": [{"properties": {"id": {"type": "string", "maxLength": 8}}}]}
//
//	 1. The builder gathers the parts that apply to the root, which are itself and what $ref and allOf bring (graph.go).
//	 2. Each anyOf and oneOf is multiplied out into alternatives, each with all the parts. Here there is one (choice.go).
//	 3. An alternative's parts are merged into a node, which says only what the dialect can (merge.go, object.go, array.go).
//	    The root is closed, which narrows it. Its property is built in the same way, and loses maxLength, which widens it.
//	    What is lost stays as a hint in the description, for the model to read (keywords.go).
//	 4. The nodes are written as JSON, the shared and the recursive ones under $defs (write.go). Here id becomes
//	    required and nullable. The result is measured against the provider's limits (limits.go).
//
// Nothing in the graph is negated, so to drop a keyword always widens. Objects are closed only once all their parts
// are known, so none refuses a key that another part declares.
package translate
