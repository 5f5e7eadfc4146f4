// Package chattemplate renders a model's chat template as transformers does, within limits.
//
// The Jinja library has no statement that loads another template, and no function that reaches a file or the network.
// It has no limits either, and lacks parts of Jinja. So Parse writes the template anew: without those parts, and with
// each loop, macro, variable, filter and method going through a meter, with which Render counts the work and can stop it.
package chattemplate

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/ardanlabs/jinja"

	"logitgate/internal/spec/jsonvalue"
)

// Real templates have up to 60 kB, and take some hundreds of steps for a short conversation.
const (
	maxSize  = 256 << 10 // bytes of the template, of its output, and of a value
	maxSteps = 20_000    // rounds of loops, calls of macros, and items of ranges
	maxBytes = 32 << 20  // of all the values that are read, made and printed
	maxDepth = 64        // of brackets, and of values in values
	maxTime  = 5 * time.Second
)

var errLimit = errors.New("it passes the limit on work")

// A Template is a chat template that has been parsed.
type Template struct{ compiled *jinja.Template }

// Parse reads the Jinja text of a template.
func Parse(source string) (_ *Template, err error) {
	defer catch(&err)
	if len(source) > maxSize {
		return nil, fmt.Errorf("it has %d bytes; the limit is %d", len(source), maxSize)
	}
	tags, err := scan(source)
	if err != nil {
		return nil, err
	}
	compiled, err := jinja.Compile(translate(tags))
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
		"_step":  jinja.NewCallable("_step", m.step),
		"_use":   jinja.NewCallable("_use", m.use),
		"_apply": jinja.NewCallable("_apply", m.apply),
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
