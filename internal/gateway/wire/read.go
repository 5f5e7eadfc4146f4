// Package wire has what the codecs of all APIs do alike: parse a client's body within its limits (read.go), and write
// a response, whole or as server-sent events (write.go). It knows the fields of no API.
package wire

import (
	"errors"
	"slices"
	"strings"

	"logitgate/internal/gateway/guard"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// literalKeywords hold data, in which a key is no keyword.
var literalKeywords = []string{"const", "enum", "dependencies", "dependentRequired"}

// ParseBody parses a request, and leaves folded the values for which isUnread holds. It refuses another spelling of
// one of readKeys.
func ParseBody(
	text string, isUnread func(*jsonvalue.Cursor) bool, admit func(values int) error, readKeys ...string,
) (*jsonvalue.Value, error) {
	body, err := ParseFolded(text, isUnread, admit)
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

// ParseFolded is jsonvalue.ParseFolded, with the error that a client gets for too large a tree.
func ParseFolded(text string, folds func(*jsonvalue.Cursor) bool, admit func(values int) error) (*jsonvalue.Value, error) {
	v, err := jsonvalue.ParseFolded(text, folds, admit)
	if errors.Is(err, jsonvalue.ErrTooManyUnfolded) {
		return nil, neutral.TooLarge("the request's tools, schemas and messages have over %d values", jsonvalue.MaxUnfolded)
	}
	return v, err
}

// IsListOfSamples reports whether a value is an array under a keyword of a schema that asserts nothing.
func IsListOfSamples(c *jsonvalue.Cursor) bool {
	name := c.Name(0)
	isAnnotation := name == "default" || name == "examples" || strings.HasPrefix(name, "x-")
	isLiteral := func(step jsonvalue.Step) bool { return slices.Contains(literalKeywords, step.Name) }
	return isAnnotation && c.Kind() == jsonvalue.Array && !slices.ContainsFunc(c.Path, isLiteral)
}

// RefuseAt returns the error of a request whose member is wrong. The message begins with the member's pointer.
func RefuseAt(member *jsonvalue.Value, format string, args ...any) error {
	at := neutral.Pointer(member)
	return neutral.Refuse(at, "%s"+format, append([]any{at}, args...)...)
}

// CannotCheckAt is RefuseAt for a member that only the backend's own route could serve.
func CannotCheckAt(member *jsonvalue.Value, format string, args ...any) error {
	at := neutral.Pointer(member)
	return neutral.CannotCheck(at, "%s"+format, append([]any{at}, args...)...)
}

// CheckTools refuses a list of tools that is no array, or has too many. The list may be nil.
func CheckTools(list *jsonvalue.Value) error {
	if list != nil && list.Kind != jsonvalue.Array {
		return RefuseAt(list, " must be an array")
	}
	if n := len(list.AsItems()); n > neutral.MaxTools {
		return neutral.Refuse(neutral.Pointer(list), "there are %d tools; the limit is %d", n, neutral.MaxTools)
	}
	return nil
}

// Flag reads a member that is true or false. An absent one is false.
func Flag(member *jsonvalue.Value) (bool, error) {
	if member != nil && !member.Is(jsonvalue.True) && !member.Is(jsonvalue.False) {
		return false, RefuseAt(member, " must be true or false")
	}
	return member.Is(jsonvalue.True), nil
}

// Relay returns the relay of a request to its own route, without the gateway's options. It returns nil if the request
// has tools or a constraint at any depth, since nothing follows the response.
func Relay(path, text string, body *jsonvalue.Value) *neutral.Relay {
	if body.Get(neutral.OwnKey) != nil {
		text = body.Without(neutral.OwnKey).Compact()
	}
	if at, err := guard.FindConstraint(text); at != "" || err != nil {
		return nil
	}
	return &neutral.Relay{Path: path, Body: text}
}
