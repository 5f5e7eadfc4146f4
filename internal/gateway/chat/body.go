package chat

import (
	"errors"
	"slices"
	"strings"

	"logitgate/internal/gateway/guard"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// This file says which parts of a request become a tree. The others stay folded, as the client wrote them.

var (
	// unfoldedKeys are the members that are read at every depth.
	unfoldedKeys = slices.Concat(readKeys, []string{"stream_options"})
	// literalKeywords hold data, in which a key is no keyword.
	literalKeywords = []string{"const", "enum", "dependencies", "dependentRequired"}
)

func parseBody(text string, admit func(values int) error) (*jsonvalue.Value, error) {
	body, err := parseFolded(text, isUnread, admit)
	why, isAboutText := errors.AsType[*refusal.Error](err)
	switch {
	case isAboutText:
		return nil, neutral.Refuse("", "the request is not JSON: %v", why)
	case err != nil:
		return nil, err
	case body.Kind != jsonvalue.Object:
		return nil, neutral.Refuse("", "the request is %s, not an object", body.Kind)
	}
	return body, guard.Unambiguous(body, readKeys...)
}

func parseFolded(text string, folds func(*jsonvalue.Cursor) bool, admit func(values int) error) (*jsonvalue.Value, error) {
	v, err := jsonvalue.ParseFolded(text, folds, admit)
	if errors.Is(err, jsonvalue.ErrTooManyUnfolded) {
		return nil, neutral.TooLarge("the request's tools, schemas and messages have over %d values", jsonvalue.MaxUnfolded)
	}
	return v, err
}

// isUnread reports whether nothing looks inside a value of a chat request.
func isUnread(c *jsonvalue.Cursor) bool {
	switch {
	case len(c.Path) == 0:
		return c.Kind() != jsonvalue.Object
	case c.Path[0].Name != "messages":
		return !slices.Contains(unfoldedKeys, c.Path[0].Name) || isListOfSamples(c)
	case len(c.Path) == 1:
		return c.Kind() != jsonvalue.Array
	case len(c.Path) == 2:
		return c.Kind() != jsonvalue.Object
	}
	return c.Name(0) != "role" || c.Kind() != jsonvalue.String
}

// isListOfSamples reports whether a value is an array under a keyword of a schema that asserts nothing.
func isListOfSamples(c *jsonvalue.Cursor) bool {
	name := c.Name(0)
	isAnnotation := name == "default" || name == "examples" || strings.HasPrefix(name, "x-")
	isLiteral := func(step jsonvalue.Step) bool { return slices.Contains(literalKeywords, step.Name) }
	return isAnnotation && c.Kind() == jsonvalue.Array && !slices.ContainsFunc(c.Path, isLiteral)
}

// isNotConstraint reports whether a value, in a request of any API, lies outside the constraint on its answer.
func isNotConstraint(c *jsonvalue.Cursor) bool {
	if len(c.Path) == 0 {
		return c.Kind() != jsonvalue.Object
	}
	return !slices.Contains(answerKeys, c.Path[0].Name) || isListOfSamples(c)
}
