// Package tools reads a request's tools and response schema, and lowers them together to one structural tag in
// the model's format, so that neither masks the other out.
//
// Parse reads the spec into a request (parse.go, kinds.go). The format (format.go, pattern.go) is the spec's own, a
// file of package toolformat that the spec names, or the file that accepts calls as the model's chat template renders
// them (detect.go, probe.go). That last choice needs the vocabulary, so it waits until Lower makes a plan, from which
// the tag is built (tag.go). With the format hermes and the one tool f, the tag says:
//
//	text without <tool_call>, and then perhaps one or more of
//	<tool_call>\n{"name": "f", "arguments": ARGUMENTS}\n</tool_call>
//
// With a response schema, it says: those calls, or else a value of the schema.
//
// Reasoning before that is left to package grammar, which sees the prompt and counts tokens. Only reasoning that is
// "inline", a message like any other, is a part of the tag.
package tools
