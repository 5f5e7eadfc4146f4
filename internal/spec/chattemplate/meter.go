package chattemplate

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ardanlabs/jinja"
)

// A meter counts the work of one rendering.
type meter struct {
	steps, bytes int
	deadline     time.Time
}

// valueBytes is charged for each value, besides its text.
const valueBytes = 16

// step counts a round of a loop or a call of a macro. It prints nothing.
func (m *meter) step([]jinja.Value, keywordValues) (jinja.Value, error) {
	m.steps++
	return jinja.NewString(""), m.charge(0)
}

func (m *meter) charge(bytes int) error {
	m.bytes += bytes
	if m.steps > maxSteps || m.bytes > maxBytes || time.Now().After(m.deadline) {
		return errLimit
	}
	return nil
}

// use charges for a value and returns it.
func (m *meter) use(arguments []jinja.Value, _ keywordValues) (jinja.Value, error) {
	n := size(arguments[0], maxSize, 0)
	if n > maxSize {
		return jinja.None(), errLimit
	}
	return arguments[0], m.charge(n)
}

// size returns about how long the text of a value is, or more than room. A value that holds itself is too long.
func size(v jinja.Value, room, depth int) int {
	n := valueBytes
	switch {
	case depth > maxDepth:
		return room + 1
	case v.IsString():
		n += len(v.AsString())
	case v.IsList():
		for _, item := range v.AsList().Items {
			n += size(item, room-n, depth+1)
			if n > room {
				break
			}
		}
	case v.IsDict():
		for key, member := range v.AsDict().Data {
			n += len(key) + size(member, room-n, depth+1)
			if n > room {
				break
			}
		}
	}
	return n
}

// largestResult bounds the size of what a call makes, within a small factor.
func largestResult(c call) int {
	if c.operation == ":" { // a bound of a slice
		return magnitude(c.subject) * valueBytes
	}
	n := size(c.subject, maxBytes, 0)
	times := 1
	for _, argument := range slices.AppendSeq(slices.Clone(c.arguments), maps.Values(c.named)) {
		switch c.operation {
		case "*", "|indent", "|tojson":
			if c.subject.IsNumber() {
				return n
			}
			times += magnitude(argument)
		case "%", "|format", ".format", "|replace", ".replace", "|join", ".join":
			times += size(argument, maxBytes, 0) / valueBytes
		}
	}
	return n * min(times, maxBytes)
}

// magnitude is the size of the count that an operation takes a value for.
func magnitude(v jinja.Value) int {
	switch {
	case v.IsInt():
		return int(min(math.Abs(float64(v.AsInt())), maxBytes))
	case v.IsFloat():
		return int(min(math.Abs(v.AsFloat()), maxBytes))
	case v.IsString():
		var n int64
		_, _ = fmt.Sscanf(v.AsString(), "%d", &n) // as the library reads it; 0 for other text
		return max(magnitude(jinja.NewInt(n)), len(v.AsString()))
	}
	return size(v, maxBytes, 0) / valueBytes
}

// apply runs an operation on its first argument, after it has charged for the largest result. The second names it.
func (m *meter) apply(arguments []jinja.Value, named keywordValues) (jinja.Value, error) {
	c := call{subject: arguments[0], operation: arguments[1].AsString(), arguments: arguments[2:], named: named}
	if err := m.charge(largestResult(c)); err != nil {
		return jinja.None(), err
	}
	return m.run(c)
}

// numbers is Jinja's range, with a step counted for each item.
func (m *meter) numbers(bounds []jinja.Value, _ keywordValues) (jinja.Value, error) {
	if len(bounds) == 1 {
		bounds = []jinja.Value{jinja.NewInt(0), bounds[0]}
	}
	stride := int64(1)
	if len(bounds) > 2 {
		stride = bounds[2].AsInt()
	}
	var items []jinja.Value
	for n, end := bounds[0].AsInt(), bounds[1].AsInt(); stride > 0 && n < end || stride < 0 && n > end; n += stride {
		if _, err := m.step(nil, nil); err != nil {
			return jinja.None(), err
		}
		items = append(items, jinja.NewInt(n))
	}
	return jinja.NewList(items), nil
}
