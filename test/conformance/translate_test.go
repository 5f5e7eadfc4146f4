package conformance

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/cli/translate"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/internal/testkit/validator"
)

var dialects = []string{"openai", "anthropic", "gemini", "mcp", "vllm"}

// TestTranslatedRandomSchemas checks that a translation accepts what its source does, except as listed.
func TestTranslatedRandomSchemas(t *testing.T) {
	v := testvocab.Small()
	compiler := grammar.NewCompiler(v, 0)
	draw := func(text string) []string {
		spec := grammar.Spec{Kind: grammar.JSONSchema, Text: text, Options: grammar.Options{Whitespace: grammar.CompactWhitespace, OpenObjects: true}}
		g, err := compile(compiler, spec)
		if err != nil {
			return nil
		}
		outputs, _ := walk(v, g, spec, nil, 3) // they only propose instances, and the validator judges
		return outputs
	}
	var count tally
	for seed := range randomSchemas() / 3 {
		gen := generator{rand.New(rand.NewPCG(uint64(seed), 1))}
		text := gen.document()
		source, err := validator.Compile(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		instances := draw(text)
		for _, output := range instances {
			instances = append(instances, gen.vary(t, output, 0.3))
		}
		for range 20 {
			instances = append(instances, gen.value(2))
		}
		for _, dialect := range dialects {
			tr, err := newTranslation(text, source, dialect)
			if errors.Is(err, errRefused) {
				count.refuse(source, instances)
				continue
			} else if err == nil {
				err = tr.compare(slices.Concat(instances, tr.unwrap(draw(tr.text))), &count)
			}
			if err != nil {
				t.Errorf("seed %d, to %s: %s\n%v", seed, dialect, text, err)
			}
		}
	}
	count.judge(t, 20)
}

func TestTranslatedMaskBench(t *testing.T) {
	var count tally
	eachCase(t, corpus.MaskBench, grammar.Options{}, func(name string, c casefile.Case) {
		source, err := validator.Compile(c.Spec.Text)
		if err != nil {
			count.unreadable++
			return
		}
		var instances []string
		for _, test := range c.Tests {
			instances = append(instances, test.Text)
		}
		for _, dialect := range dialects {
			tr, err := newTranslation(c.Spec.Text, source, dialect)
			if errors.Is(err, errRefused) {
				t.Logf("%s, to %s: %v", name, dialect, err)
				count.refuse(source, instances)
				continue
			} else if err == nil {
				err = tr.compare(instances, &count)
			}
			if err != nil {
				t.Errorf("%s, to %s: %.1500s", name, dialect, err.Error())
			}
		}
	})
	count.judge(t, 100)
}

type tally struct{ unreadable, refused, translated, accepted, rejected, widened, narrowed int }

// refuse counts a refusal, unless the schema may have no valid value at all.
func (c *tally) refuse(source *validator.Schema, instances []string) {
	if slices.ContainsFunc(instances, func(instance string) bool { return source.Validate(instance) == nil }) {
		c.refused++
	}
}

// judge fails if more than one translation in so many was refused, or if the instances say too little.
func (c tally) judge(t *testing.T, oneIn int) {
	t.Helper()
	t.Logf("%+v", c)
	if c.refused*oneIn > c.translated || c.accepted < c.translated/2 || c.rejected < c.translated/2 {
		t.Error("too much went unchecked")
	}
}

type translation struct {
	source, result *validator.Schema
	text           string
	changes        []translate.Change
}

var errRefused = errors.New("refused")

func newTranslation(text string, source *validator.Schema, dialect string) (*translation, error) {
	document, err := jsonvalue.Parse(text)
	if err != nil {
		return nil, err
	}
	result, changes, err := translate.Translate(document, dialect)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errRefused, err)
	}
	tr := &translation{source: source, text: string(jsonvalue.AppendCompact(nil, result)), changes: changes}
	if tr.result, err = validator.Compile(tr.text); err != nil {
		return nil, fmt.Errorf("%w\nin %s", err, tr.text)
	}

	// What a dialect holds passes through unchanged, so a result that changes again was not in its strict form.
	if document, err = jsonvalue.Parse(tr.text); err == nil {
		_, changes, err = translate.Translate(document, dialect)
	}
	for _, c := range changes {
		if c.Effect == translate.Widens || c.Effect == translate.Narrows || c.Effect == translate.Reshapes && c.Cause != "order" {
			err = fmt.Errorf("%v", c)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("translated again: %w\nin %s", err, tr.text)
	}
	return tr, nil
}

func (tr *translation) lists(causes ...string) bool {
	return slices.ContainsFunc(tr.changes, func(c translate.Change) bool { return slices.Contains(causes, c.Cause) })
}

// unwrap turns compact instances of the result into those of the source.
func (tr *translation) unwrap(instances []string) []string {
	if tr.lists("wrapped") {
		for i, instance := range instances {
			instances[i] = instance[len(`{"value":`) : len(instance)-1]
		}
	}
	return instances
}

// compare returns an error for the first instance on which source and result differ for a cause that is not listed.
func (tr *translation) compare(instances []string, count *tally) error {
	count.translated++
	for _, instance := range instances {
		written := instance
		if tr.lists("wrapped") {
			written = `{"value":` + instance + `}`
		}
		value, err := jsonvalue.Parse(instance)
		if err != nil {
			continue
		}
		before, _ := errors.AsType[*jsonschema.ValidationError](tr.source.Validate(instance))
		after, _ := errors.AsType[*jsonschema.ValidationError](tr.result.Validate(written))
		switch {
		case before == nil && after == nil:
			count.accepted++
		case before != nil && after != nil:
			count.rejected++
		case before != nil && excused(before, func(e *jsonschema.ValidationError) bool { return tr.widens(e, value) }):
			count.widened++
		case after != nil && excused(after, tr.narrows):
			count.narrowed++
		default:
			return fmt.Errorf("on %.300s\nthe source says %v\nthe result says %v\nchanges: %v\nresult: %s", instance, before, after, tr.changes, tr.text)
		}
	}
	return nil
}

// excused reports whether the instance would pass but for failures that are listed.
func excused(e *jsonschema.ValidationError, listed func(*jsonschema.ValidationError) bool) bool {
	if listed(e) {
		return true
	}
	switch e.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		return slices.ContainsFunc(e.Causes, func(cause *jsonschema.ValidationError) bool { return excused(cause, listed) })
	}
	// A subschema that fails evaluates nothing, so unevaluated keys and items may only echo another failure.
	causes := slices.DeleteFunc(slices.Clone(e.Causes), func(cause *jsonschema.ValidationError) bool {
		return strings.HasSuffix(cause.SchemaURL, "/unevaluatedProperties") || strings.HasSuffix(cause.SchemaURL, "/unevaluatedItems")
	})
	if len(causes) == 0 {
		causes = e.Causes
	}
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(cause *jsonschema.ValidationError) bool { return !excused(cause, listed) })
}

// widens reports whether a change points at the keyword of the source that an instance fails, or at one around it.
func (tr *translation) widens(e *jsonschema.ValidationError, instance *jsonvalue.Value) bool {
	_, fragment, _ := strings.Cut(e.SchemaURL, "#")
	place, _ := url.PathUnescape(fragment)
	keyword := e.ErrorKind.KeywordPath()
	switch k := e.ErrorKind.(type) {
	case *kind.Not:
		keyword = []string{"not"}
	case *kind.Dependency:
		keyword = []string{"dependencies"}
	case *kind.PropertyNames:
		keyword = nil // its URL ends in the keyword
	case *kind.OneOf:
		if k.Subschemas != nil {
			keyword = []string{"oneOf", "several"}
		}
	}
	place = strings.Join(append([]string{place}, keyword...), "/") + "/"
	for _, token := range e.InstanceLocation {
		if i, err := strconv.Atoi(token); err == nil && instance.Kind == jsonvalue.Array {
			instance = instance.Items[i]
		} else if inner := instance.Get(token); inner != nil {
			instance = inner
		}
	}
	return slices.ContainsFunc(tr.changes, func(c translate.Change) bool {
		switch c.Cause {
		case "optional":
			return instance.Kind == jsonvalue.Null && len(e.InstanceLocation) > 0 && namesKey(c, e.InstanceLocation[len(e.InstanceLocation)-1])
		case "overlap":
			return place == c.Pointer+"/several/"
		case "draft":
			return instance.Kind == jsonvalue.Number && strings.HasSuffix(place, "/type/")
		}
		// Several enums on one value merge, and the first stands for them all.
		merged := isEnum(c.Pointer+"/") && isEnum(place) && instance.Kind >= jsonvalue.Array
		return c.Effect == translate.Widens && (merged || strings.HasPrefix(place, c.Pointer+"/"))
	})
}

func isEnum(place string) bool {
	return strings.HasSuffix(place, "/enum/") || strings.HasSuffix(place, "/const/")
}

// narrows reports whether a change is of a kind that explains how an instance fails the result.
func (tr *translation) narrows(e *jsonschema.ValidationError) bool {
	switch k := e.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		return tr.lists("closed", "recursion", "conditional")
	case *kind.Type, *kind.Enum, *kind.Const:
		return tr.lists("type", "untyped", "recursion", "conditional")
	case *kind.Required:
		if !slices.ContainsFunc(k.Missing, func(key string) bool { return !tr.wasOptional(key) }) {
			return true
		}
	}
	return tr.lists("recursion", "conditional")
}

func (tr *translation) wasOptional(key string) bool {
	return slices.ContainsFunc(tr.changes, func(c translate.Change) bool { return c.Cause == "optional" && namesKey(c, key) })
}

func namesKey(c translate.Change, key string) bool {
	return strings.HasSuffix(c.Pointer, "/properties/"+strings.NewReplacer("~", "~0", "/", "~1").Replace(key))
}
