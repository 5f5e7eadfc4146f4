package jsonvalue

import (
	"errors"
	"slices"
	"strings"
)

// MaxUnfolded is the most values in a tree of ParseFolded, which is then under about 50 MB.
const MaxUnfolded = 500_000

// ErrTooManyUnfolded is the error of a text whose tree would pass MaxUnfolded.
var ErrTooManyUnfolded = errors.New("the parts that are read have too many values")

// A span is the part of a text that a folded value takes.
type span struct{ start, end int }

// ParseFolded is Parse for a reader that needs only parts of a text. A string, an array or an object for which folds
// returns true is checked, and then kept as it is written: it costs one value, whatever it holds.
//
// Before anything is built, admit is told how many values the tree will have. Its error is returned as it is.
func ParseFolded(text string, folds func(*Cursor) bool, admit func(values int) error) (*Value, error) {
	var p parser
	values := 0
	survey := Cursor{passed: func(start, end int) { p.folds = append(p.folds, span{start, end}) }}
	survey.visit = func(c *Cursor) bool {
		values++
		return values > MaxUnfolded || c.Kind() < String || !folds(c)
	}
	if err := survey.walk(text); err != nil {
		return nil, err
	}
	if values > MaxUnfolded {
		return nil, ErrTooManyUnfolded
	}
	if err := admit(values); err != nil {
		return nil, err
	}
	return p.parse(text)
}

// fold makes v the next of the folded values.
func (p *parser) fold(v *Value) {
	v.Folded = true
	v.Text = p.text[p.at:p.folds[0].end]
	v.Kind = [...]Kind{String, Array, Object}[strings.IndexByte(`"[{`, v.Text[0])]
	p.at = p.folds[0].end
	p.folds = p.folds[1:]
}

// Followed returns the array v with one more item, or the string v with another string at its end.
// It copies nothing of a folded value.
func (v *Value) Followed(by *Value) *Value {
	switch {
	case v.Folded:
		return &Value{Kind: v.Kind, Folded: true, Text: v.Text, Items: append(slices.Clone(v.Items), by)}
	case v.Kind == String:
		return NewString(v.Text + by.Text)
	}
	return NewArray(append(slices.Clone(v.Items), by)...)
}

// NewJoined returns the string that some texts make together, and copies none of them. It is folded, so it can be
// written and not read.
func NewJoined(texts ...string) *Value {
	return &Value{Kind: String, Folded: true, Text: `""`, Items: NewStrings(texts...).Items}
}

// Fold returns a JSON text as one folded value, which is written just as it is, or nil if the text is not JSON.
func Fold(text string) *Value {
	v, _ := ParseFolded(text, func(*Cursor) bool { return true }, func(int) error { return nil })
	return v
}
