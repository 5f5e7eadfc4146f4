package validate

import (
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"logitgate/internal/observe/redact"
	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
)

const (
	// maxText is a million tokens or more, which no model writes at once.
	maxText = 4 << 20

	// These keep all of a text's problems to a few thousand tokens of a model's context.
	maxProblems = 10
	maxPointer  = 200
	maxMessage  = 500
)

// Parse reads a JSON text that every reader will take to mean the same: no key comes twice, surrogates come in
// pairs, and numbers are within the range of exact decimals.
func Parse(text string) (*jsonvalue.Value, Problems) {
	switch {
	case len(text) > maxText:
		return nil, Problems{problemAt(nil, "the text has %d bytes; the limit is %d", len(text), maxText)}
	case strings.HasPrefix(text, "\ufeff"):
		return nil, Problems{problemAt(nil, "the text is not JSON: it starts with a byte order mark")}
	}
	root, err := jsonvalue.Parse(text)
	if err != nil {
		return nil, Problems{problemAt(nil, "the text is not JSON: %v", err)}
	}
	for v := range values(root) {
		if message := ambiguity(v); message != "" {
			p := problemAt(v, "%s", message)
			p.Redacted = "a repeated key, half of a surrogate pair, or a number out of range"
			return nil, Problems{p}
		}
	}
	return root, nil
}

// ambiguity says why readers could differ on a value, not counting those inside it. It returns "" if they cannot.
func ambiguity(v *jsonvalue.Value) string {
	const loneSurrogate = "has half of a surrogate pair; write the character itself"
	switch {
	case v.Repeats:
		return "a key comes twice in this object"
	case v.Kind == jsonvalue.String && !utf8.ValidString(v.Text):
		return "this string " + loneSurrogate
	case v.Kind == jsonvalue.Number:
		if _, err := decimal.Parse(v.Text); err != nil {
			return err.Error()
		}
	}
	for _, member := range v.Members {
		if !utf8.ValidString(member.Name) {
			return "a key of this object " + loneSurrogate
		}
	}
	return ""
}

// values yields a value and all those inside it, in the order of the text.
func values(root *jsonvalue.Value) iter.Seq[*jsonvalue.Value] {
	return func(yield func(*jsonvalue.Value) bool) { visit(root, yield) }
}

func visit(v *jsonvalue.Value, yield func(*jsonvalue.Value) bool) bool {
	more := yield(v)
	for i := 0; more && i < len(v.Items); i++ {
		more = visit(v.Items[i], yield)
	}
	for i := 0; more && i < len(v.Members); i++ {
		more = visit(v.Members[i].Value, yield)
	}
	return more
}

// problemAt takes nil for the whole text.
func problemAt(v *jsonvalue.Value, format string, args ...any) Problem {
	p := Problem{Message: Shorten(fmt.Sprintf(format, args...), maxMessage), Redacted: redact.Sprintf(format, args...)}
	if v != nil {
		p.Pointer = Shorten(v.Pointer(), maxPointer)
	}
	return p
}

// undecided returns the problem of a text whose check against its schema or grammar was given up.
func undecided(subject, against redact.Safe, cause error) Problems {
	p := problemAt(nil, "the %s could not be checked against its %s: %v", subject, against, cause)
	p.Undecided = true
	return Problems{p}
}

// Shorten returns text as valid UTF-8. If it has more than limit bytes, an ellipsis stands for the rest.
func Shorten(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "\ufffd")
}
