package chat

import (
	"slices"

	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
)

// This file says which parts of a request become a tree. The others stay folded, as the client wrote them.

// unfoldedKeys are the members that are read at every depth.
var unfoldedKeys = slices.Concat(readKeys, []string{"stream_options"})

// isUnread reports whether nothing looks inside a value of a chat request.
func isUnread(c *jsonvalue.Cursor) bool {
	switch {
	case len(c.Path) == 0:
		return c.Kind() != jsonvalue.Object
	case c.Path[0].Name != "messages":
		return !slices.Contains(unfoldedKeys, c.Path[0].Name) || wire.IsListOfSamples(c)
	case len(c.Path) == 1:
		return c.Kind() != jsonvalue.Array
	case len(c.Path) == 2:
		return c.Kind() != jsonvalue.Object
	}
	return c.Name(0) != "role" || c.Kind() != jsonvalue.String
}

// isNotConstraint reports whether a value, in a request of any API, lies outside the constraint on its answer.
func isNotConstraint(c *jsonvalue.Cursor) bool {
	if len(c.Path) == 0 {
		return c.Kind() != jsonvalue.Object
	}
	return !slices.Contains(answerKeys, c.Path[0].Name) || wire.IsListOfSamples(c)
}
