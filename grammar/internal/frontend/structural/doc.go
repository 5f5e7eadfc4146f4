// Package structural reads xgrammar's structural tags: trees of literals, free text, JSON values and grammars,
// with which servers describe tool calls.
//
// # Terms
//
//   - A Node is one "format" of the tree. A tag is a node with a begin, a content and an end.
//   - Free text is any text that holds none of some banned strings. A trigger is a banned string that starts a tag.
//   - A Marker is a text or a token that begins or ends something.
//   - A style is a way to write an object other than as JSON, such as <parameter=key>value</parameter>.
//
// # An example
//
//	{"type": "triggered_tags", "triggers": ["<f="], "tags": [
//	  {"begin": "<f=one>", "content": {"type": "regex", "pattern": "[0-9]"}, "end": "</f>"},
//	  {"begin": "<f=two>", "content": {"type": "json_schema", "json_schema": {"type": "null"}}, "end": "</f>"}]}
//
// Parse reads this into Nodes (parse.go), and checks what it can without a vocabulary, such as that each begin starts
// with a trigger (check.go). Lower then builds a grammar (lower.go), which cfg.Print shows as
//
//	start = !(.* "<f=" .*) ("<f=" ("one>" [0-9] "</f>" | "two>" json1 "</f>") !(.* "<f=" .*))*
//
// where !(.* "<f=" .*) is the free text. Since that cannot hold the trigger, writing "<f=" commits the model
// to a tag (free.go). The begins share their common start, so that the parser follows it once (marker.go). Where the
// vocabulary has a token for a marker, the grammar takes both that token and its spelling.
//
// A json_schema node in another style is one terminal too, as JSON is (style.go).
package structural
