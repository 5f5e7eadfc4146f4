// Package chattemplate renders a model's chat template as transformers does, within limits.
//
// The Jinja library has no statement that loads another template, and no function that reaches a file or the network.
// It has no limits either, so Parse adds a call to each loop, macro and assignment, through which Render counts the
// work and can stop it.
package chattemplate

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"

	"logitgate/internal/spec/jsonvalue"
)

// Real templates have up to 60 kB, and take some hundreds of steps for a short conversation.
const (
	maxSize  = 256 << 10 // bytes of the template, of its output, and of a string that it stores
	maxSteps = 20_000    // rounds of loops, calls of macros, assignments, and items of ranges
	maxTime  = 5 * time.Second
)

var errLimit = errors.New("it passes the limit on work")

// rewrites prepare the source, in this order.
var rewrites = []struct {
	pattern *regexp.Regexp
	with    string
}{
	// The library takes a test's argument only in brackets.
	{regexp.MustCompile(`\b(is (?:not )?(?:sameas|equalto|eq|ne)) +(\w+|'[^']*'|"[^"]*")`), "$1($2)"},
	// It has join only as a filter.
	{regexp.MustCompile(`('[^'\n]*'|"[^"\n]*")\.join\(`), "_join($1, "},
	// The added statement takes over the sign that strips the blanks after the tag.
	{regexp.MustCompile(`(?s)(\{%[-+]?\s*(?:for|macro)\s.*?)(-?%\})`), "$1%}{% set _ = _spend() $2"},
	{regexp.MustCompile(`(?s)(\{%[-+]?\s*set\s+([A-Za-z][\w.]*)\s*=.*?)(-?%\})`), "$1%}{% set _ = _spend($2) $3"},
}

// A Template is a chat template that has been parsed.
type Template struct{ compiled *jinja.Template }

// Parse reads the Jinja text of a template.
func Parse(source string) (_ *Template, err error) {
	defer catch(&err)
	if len(source) > maxSize {
		return nil, fmt.Errorf("it has %d bytes; the limit is %d", len(source), maxSize)
	}
	for _, r := range rewrites {
		source = r.pattern.ReplaceAllString(source, r.with)
	}
	compiled, err := jinja.Compile(source)
	if err != nil {
		return nil, err
	}
	return &Template{compiled}, nil
}

// Render returns the template's text for the members of an object, such as "messages" and "tools".
func (t *Template) Render(variables *jsonvalue.Value) (_ string, err error) {
	defer catch(&err)
	m := &meter{deadline: time.Now().Add(maxTime)}
	values := map[string]jinja.Value{
		"_spend": jinja.NewCallable("_spend", m.spend),
		"_join":  jinja.NewCallable("_join", join),
		"range":  jinja.NewCallable("range", m.numbers),
	}
	for _, member := range variables.Members {
		values[member.Name] = convert(member.Value)
	}
	text, err := t.compiled.RenderValues(values)
	if err == nil && len(text) > maxSize {
		return "", errLimit
	}
	return text, err
}

// catch turns a panic of the library into an error.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("jinja: %v", cause)
	}
}

// A meter counts the work of one rendering.
type meter struct {
	steps    int
	deadline time.Time
}

// spend counts one step, which stores the given values.
func (m *meter) spend(stored []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	m.steps++
	for _, v := range stored {
		if v.IsString() && len(v.AsString()) > maxSize || v.IsList() && v.AsList().Len() > maxSteps {
			return jinja.None(), errLimit
		}
	}
	if m.steps > maxSteps || time.Now().After(m.deadline) {
		return jinja.None(), errLimit
	}
	return jinja.None(), nil
}

// numbers is Jinja's range, with a step counted for each item.
func (m *meter) numbers(bounds []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	if len(bounds) == 1 {
		bounds = []jinja.Value{jinja.NewInt(0), bounds[0]}
	}
	stride := int64(1)
	if len(bounds) > 2 {
		stride = bounds[2].AsInt()
	}
	var items []jinja.Value
	for n, end := bounds[0].AsInt(), bounds[1].AsInt(); stride > 0 && n < end || stride < 0 && n > end; n += stride {
		if _, err := m.spend(nil, nil); err != nil {
			return jinja.None(), err
		}
		items = append(items, jinja.NewInt(n))
	}
	return jinja.NewList(items), nil
}

// join is Python's str.join, with the separator as its first argument.
func join(arguments []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	var texts []string
	for _, item := range arguments[1].AsList().Items {
		texts = append(texts, item.AsString())
	}
	return jinja.NewString(strings.Join(texts, arguments[0].AsString())), nil
}

// convert keeps the order of keys, which a Go map would lose.
func convert(v *jsonvalue.Value) jinja.Value {
	switch v.Kind {
	case jsonvalue.Object:
		object := jinja.NewDict()
		for _, member := range v.Members {
			object.AsDict().Set(member.Name, convert(member.Value))
		}
		return object
	case jsonvalue.Array:
		items := make([]jinja.Value, len(v.Items))
		for i, item := range v.Items {
			items[i] = convert(item)
		}
		return jinja.NewList(items)
	case jsonvalue.String:
		return jinja.NewString(v.Text)
	case jsonvalue.Number:
		if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
			return jinja.NewInt(n)
		}
		f, _ := strconv.ParseFloat(v.Text, 64) // a JSON number is well-formed
		return jinja.NewFloat(f)
	case jsonvalue.Null:
		return jinja.None()
	}
	return jinja.NewBool(v.Kind == jsonvalue.True)
}
