package chattemplate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ardanlabs/jinja"
)

// This file has the filters, methods and operators that the library lacks or gets wrong, and hands it the others.

type keywordValues = map[string]jinja.Value

// A call is an operation, such as "|trim", ".split" or "*", with its operands.
type call struct {
	subject   jinja.Value
	operation string
	arguments []jinja.Value
	named     keywordValues
}

func (m *meter) run(c call) (jinja.Value, error) {
	if c.operation == "*" && c.subject.IsNumber() && c.arguments[0].IsString() {
		return m.apply([]jinja.Value{c.arguments[0], jinja.NewString("*"), c.subject}, nil)
	}
	if c.operation == "|map" && len(c.arguments) > 0 {
		return m.mapFilter(c)
	}
	if c.subject.IsString() {
		if result, found := c.onString(c.subject.AsString()); found {
			return result, nil
		}
	}
	switch c.operation {
	case ":":
		return c.subject, nil
	case ".extend":
		list := c.subject.AsList()
		list.Items = append(list.Items, c.arguments[0].AsList().Items...)
		return jinja.None(), nil
	case ".items": // even of a schema with the key "items"
		c.operation = "|items"
	case "|string":
		if c.subject.IsNone() {
			return jinja.NewString("None"), nil
		}
	case "|list", "|first", "|last", "|join", "|sort":
		c.subject = jinja.NewList(items(c.subject))
	case "|select", "|reject":
		if len(c.arguments) == 0 {
			c.arguments = []jinja.Value{jinja.NewString("")}
		}
	case "|selectattr", "|rejectattr":
		if len(c.arguments) == 1 {
			c.arguments = []jinja.Value{c.arguments[0], jinja.NewString("truthy")}
		}
	}
	return c.inLibrary()
}

// mapFilter is map with the name of a filter.
func (m *meter) mapFilter(c call) (jinja.Value, error) {
	filter := jinja.NewString("|" + c.arguments[0].AsString())
	var results []jinja.Value
	for _, item := range items(c.subject) {
		result, err := m.apply(append([]jinja.Value{item, filter}, c.arguments[1:]...), c.named)
		if err != nil {
			return result, err
		}
		results = append(results, result)
	}
	return jinja.NewList(results), nil
}

var (
	conversion = regexp.MustCompile(`%[sd%]`)
	field      = regexp.MustCompile(`\{\{|\}\}|\{\w*\}`)
)

func (c call) onString(s string) (_ jinja.Value, found bool) {
	switch c.operation {
	case ".format":
		return jinja.NewString(c.fill(s)), true
	case "%", "|format":
		values := c.arguments
		if c.operation == "%" && values[0].IsList() {
			values = values[0].AsList().Items
		}
		return jinja.NewString(format(s, texts(values))), true
	case ".join":
		return jinja.NewString(strings.Join(texts(items(c.arguments[0])), s)), true
	case ".startswith", ".endswith":
		has := strings.HasPrefix
		if c.operation == ".endswith" {
			has = strings.HasSuffix
		}
		if c.arguments[0].IsList() {
			return jinja.NewBool(slices.ContainsFunc(texts(items(c.arguments[0])), func(end string) bool { return has(s, end) })), true
		}
	case ".removeprefix":
		return jinja.NewString(strings.TrimPrefix(s, c.arguments[0].AsString())), true
	case ".removesuffix":
		return jinja.NewString(strings.TrimSuffix(s, c.arguments[0].AsString())), true
	case ".splitlines":
		return list(strings.Split(strings.TrimSuffix(s, "\n"), "\n")), true
	case ".split", ".rsplit":
		if len(c.arguments) > 0 {
			return list(c.split(s)), true
		}
	}
	return jinja.None(), false
}

func (c call) split(s string) []string {
	separator := c.arguments[0].AsString()
	parts := strings.Split(s, separator)
	if len(c.arguments) < 2 || c.arguments[1].AsInt() < 0 || c.arguments[1].AsInt() >= int64(len(parts)) {
		return parts
	}
	cuts := int(c.arguments[1].AsInt())
	if c.operation == ".split" {
		return strings.SplitN(s, separator, cuts+1)
	}
	joined := len(parts) - cuts
	return append([]string{strings.Join(parts[:joined], separator)}, parts[joined:]...)
}

// fill is Python's str.format.
func (c call) fill(pattern string) string {
	next := -1
	return field.ReplaceAllStringFunc(pattern, func(found string) string {
		if found == "{{" || found == "}}" {
			return found[:1]
		}
		name := strings.Trim(found, "{}")
		if name == "" {
			next++
			return text(c.arguments[next])
		}
		if at, err := strconv.Atoi(name); err == nil {
			return text(c.arguments[at])
		}
		return text(c.named[name])
	})
}

// format is Python's % on a string.
func format(pattern string, values []string) string {
	next := -1
	return conversion.ReplaceAllStringFunc(pattern, func(c string) string {
		if c == "%%" {
			return "%"
		}
		next++
		return values[next]
	})
}

// inLibrary runs a call as a template of its own, since the library exports no filter or method.
func (c call) inLibrary() (result jinja.Value, err error) {
	values := keywordValues{"subject": c.subject, "arguments": jinja.NewList(c.arguments), "named": jinja.NewDict()}
	values["keep"] = jinja.NewCallable("keep", func(kept []jinja.Value, _ keywordValues) (jinja.Value, error) {
		result = kept[0]
		return jinja.None(), nil
	})
	var operands []string
	for i := range c.arguments {
		operands = append(operands, fmt.Sprintf("arguments[%d]", i))
	}
	for name, value := range c.named {
		values["named"].AsDict().Set(name, value)
		operands = append(operands, name+"=named."+name)
	}
	template, err := jinja.Compile(fmt.Sprintf("{{ keep(subject %s(%s)) }}", c.operation, strings.Join(operands, ",")))
	if err == nil {
		_, err = template.RenderValues(values)
	}
	return result, err
}

// items returns what a loop over a value goes through.
func items(v jinja.Value) []jinja.Value {
	switch {
	case v.IsList():
		return v.AsList().Items
	case v.IsDict():
		return list(v.AsDict().Keys).AsList().Items
	case v.IsString():
		return list(strings.Split(v.AsString(), "")).AsList().Items
	}
	return nil
}

func list(texts []string) jinja.Value { return jinja.FromGoValue(texts) }

func texts(values []jinja.Value) []string {
	found := make([]string, len(values))
	for i, v := range values {
		found[i] = text(v)
	}
	return found
}

func text(v jinja.Value) string {
	if v.IsString() {
		return v.AsString()
	}
	return v.String()
}
