// Package randomwalk draws random outputs of a grammar, token by token, through its real masks.
//
// The masks alone decide what is written, so an output shows what a model could write. But uniform draws from a mask
// would rarely end, or say anything: a mask does not show which keys an open object declares, which text an
// unanchored pattern waits for, or which branch of a recursion ends. So a walk takes suggestions from the spec, tries
// each against the masks, and goes back if they refuse it.
//
// A Walker is for JSON Schemas. Take
//
//	{"type": "object", "properties": {"id": {"type": "string", "pattern": "^[0-9]+$"}, "ok": {"type": "boolean"}}}
//
// The first mask allows "{", so the walk writes an object (value.go). Its guide, the subschemas that may apply
// (guide.go), offers the optional keys id and ok, and chance takes up id (object.go). The pattern suggests the
// text 42, which the masks take (string.go). The mask then allows "}", and after it a stop token.
//
// An Explorer is for every other kind of spec, and knows only the words in its text (explore.go). Within fits the
// outputs of either into a number of tokens.
package randomwalk
