// Package format gives the standard string formats of JSON Schema as regular expressions.
//
// A format has two. Only valid strings may be generated, so one expression may leave some out. Under "not", only
// invalid ones may, so the other must hold them all. The first for date leaves out the year 0, and the second has it.
// In the names of this package's patterns, the prefix "any" marks the second kind.
package format

import (
	"logitgate/grammar/internal/regex/pattern"
	"logitgate/grammar/internal/regex/regular"
)

// A Format is a subset and a superset of the valid strings of a format, since not all formats are regular, or worth
// generating in full. Both expressions are plain, and they are the same pointer if the format is exact.
type Format struct {
	Exact     *regular.Expr // with MaxLength, only valid strings: what to generate
	Superset  *regular.Expr // every valid string: what to negate
	MaxLength int           // in characters, or regular.Unbounded
}

// A builder makes one expression. Most just read a pattern.
type builder func(*regular.Store) *regular.Expr

// A definition is how to make a Format.
type definition struct {
	exact, superset builder // superset is nil if the format is exact
	maxLength       int     // 0 if there is none
}

var definitions = map[string]definition{
	"date":      {exact: full(date), superset: full(anyDate)},
	"time":      {exact: full(clock), superset: full(anyClock)},
	"date-time": {exact: full(date + "[Tt]" + clock), superset: full(anyDate + "[Tt]" + anyClock)},
	"duration":  {exact: full(duration), superset: full(anyDuration)},

	"ipv4":         {exact: full(ipv4)},
	"ipv6":         {exact: full(ipv6)},
	"hostname":     {full(hostname), full(anyHostname), maxHostname},
	"idn-hostname": {full(hostname + "|" + idnHostname), full(anyIDNHostname), maxHostname},
	"email":        {email, full(anyEmail), maxEmail},
	"idn-email":    {idnEmail, full(anyEmail), maxEmail},

	"uri":           {exact: full(uri.absolute()), superset: full(anyURI.absolute())},
	"uri-reference": {exact: full(uri.reference()), superset: full(anyURI.reference())},
	"iri":           {exact: full(iri.absolute()), superset: full(anyIRI.absolute())},
	"iri-reference": {exact: full(iri.reference()), superset: full(anyIRI.reference())},
	"uri-template":  {exact: full(uriTemplate), superset: full(anyURITemplate)},

	"uuid":                  {exact: full(hex + `{8}(-` + hex + `{4}){3}-` + hex + `{12}`)},
	"json-pointer":          {exact: full(jsonPointer)},
	"relative-json-pointer": {exact: full(natural + pointerEnd), superset: full(natural + `([+-]` + natural + `)?` + pointerEnd)},
	"regex":                 {exact: regex, superset: (*regular.Store).Anything},
}

const (
	hex         = `[0-9A-Fa-f]`
	natural     = `(0|[1-9]\d*)`
	jsonPointer = `(/([^~]|~[01])*)?`
	pointerEnd  = `(#|` + jsonPointer + `)`
)

// Lookup returns the format with a name, or the zero Format if it is not a standard one.
func Lookup(s *regular.Store, name string) Format {
	d, found := definitions[name]
	if !found {
		return Format{}
	}
	exact := d.exact.named(s, "format", name)
	f := Format{Exact: exact, Superset: exact, MaxLength: regular.Unbounded}
	if d.superset != nil {
		f.Superset = d.superset.named(s, "format superset", name)
	}
	if d.maxLength > 0 {
		f.MaxLength = d.maxLength
	}
	return f
}

// named builds the expression, unless the store still has it under this name.
func (build builder) named(s *regular.Store, kind, name string) *regular.Expr {
	return must(s.Named(regular.Name{Kind: kind, Text: name}, func() (*regular.Expr, error) { return build(s), nil }))
}

func full(source string) builder {
	return func(s *regular.Store) *regular.Expr { return read(s, source) }
}

func read(s *regular.Store, source string) *regular.Expr { return must(pattern.Full(s, source)) }

// must is for this package's own patterns, all of which its tests read.
func must(e *regular.Expr, err error) *regular.Expr {
	if err != nil {
		panic("format: " + err.Error())
	}
	return e
}
