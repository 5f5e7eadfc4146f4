package tools

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"logitgate/grammar/internal/frontend/structural"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/toolformat"
)

const (
	// maxSpellings and maxSpellingSize bound the ways to begin a call, each of which is built for every tool.
	maxSpellings    = 8
	maxSpellingSize = 1024
)

// A format is how one family of models writes calls and answers. Several calls are written as
//
//	callsBegin  callBegin arguments callEnd  separator  callBegin arguments callEnd  callsEnd
//
// Each of those is a list of patterns, of which the model writes any one.
type format struct {
	has, lacks []structural.Marker // in the chat templates of its models
	closers    []string            // with which a template may end the turn after a call
	triggers   []structural.Marker // what free text cannot contain

	reasoning struct {
		span
		inline bool // the markers also occur in prompts, where they say nothing of the output
	}
	opening  []string // may come before calls or the answer
	preamble span     // around text that comes before calls

	callsBegin, callsEnd []string
	callsFirst           bool     // calls are the whole output, and are known by their first character
	separator            []string // nil if there is at most one call
	callBegin, callEnd   []string // the begin has the tool's name in it
	id                   string   // a regex for the id of a call
	style                string   // of the arguments

	textBegin, jsonBegin []string // what comes before an answer of each kind
	answerEnd            []string // may come after either
}

func (f *format) isParallel() bool { return f.separator != nil }

// A span is the texts before and after something.
type span struct{ begin, end string }

// builtins holds the built-in formats by name.
var builtins = sync.OnceValue(func() map[string]*format {
	formats := map[string]*format{}
	for _, file := range toolformat.All() {
		var r reader
		formats[file.Name] = r.format(file.Definition)
		if err := r.Err(); err != nil {
			panic(fmt.Sprintf("tools: the format %s: %v", file.Name, err))
		}
	}
	return formats
})

func formatNames() []string { return slices.Sorted(maps.Keys(builtins())) }

// format reads a format object: a built-in file, or a spec's own.
func (r *reader) format(v *jsonvalue.Value) *format {
	r.Object(v, "template", "reasoning", "opening", "triggers", "preamble", "calls", "call", "answer", "markup")
	f := &format{triggers: r.Texts(r.Need(v, "triggers"))}

	// Markup has no bearing on the grammar, but a slip in it should not pass unseen.
	for _, markers := range r.Object(v.At("markup"), toolformat.MarkupMembers...).AsMembers() {
		r.Texts(markers.Value.At())
	}
	for _, closer := range r.Texts(v.At("markup", "closers")) {
		f.closers = append(f.closers, closer.Text)
	}

	template := r.Object(v.At("template"), "has", "lacks")
	f.has = r.Texts(template.At("has"))
	f.lacks = r.Texts(template.At("lacks"))

	if reasoning := r.Object(v.At("reasoning"), "start", "end", "inline"); reasoning != nil {
		f.reasoning.span = span{r.Trigger(r.Need(reasoning, "start")).Text, r.Trigger(r.Need(reasoning, "end")).Text}
		f.reasoning.inline = r.Bool(reasoning.At("inline"), false)
	}
	if preamble := r.Object(v.At("preamble"), "begin", "end"); preamble != nil {
		f.preamble = span{r.Trigger(r.Need(preamble, "begin")).Text, r.Trigger(r.Need(preamble, "end")).Text}
	}

	f.opening = r.spellings(v.At("opening"))

	calls := r.Object(v.At("calls"), "begin", "separator", "end", "first")
	f.callsBegin = r.spellings(calls.At("begin"))
	f.separator = r.spellings(calls.At("separator"))
	f.callsEnd = r.spellings(calls.At("end"))
	f.callsFirst = r.Bool(calls.At("first"), false)

	call := r.Object(r.Need(v, "call"), "begin", "style", "end", "id")
	f.callBegin = r.spellings(r.Need(call, "begin"))
	f.callEnd = r.spellings(call.At("end"))
	f.style = r.Word(call.At("style"), structural.StyleNames()...)
	f.id = defaultID
	if id := call.At("id"); id != nil {
		f.id = r.Embedded(id, structural.Regex).Text
	}

	answer := r.Object(v.At("answer"), "text", "json", "end")
	f.textBegin = r.spellings(answer.At("text"))
	f.jsonBegin = r.spellings(answer.At("json"))
	f.answerEnd = r.spellings(answer.At("end"))

	for _, begin := range f.callBegin {
		if !strings.Contains(begin, toolformat.NamePlaceholder) {
			r.Fail(refusal.Malformed, call.At("begin"), "the begin of a call must hold %s", toolformat.NamePlaceholder)
		}
	}
	for _, start := range f.callStarts() {
		switch {
		case f.callsFirst && (start == "" || strings.HasPrefix(start, toolformat.NamePlaceholder)):
			r.Fail(refusal.Malformed, calls.At("first"), "calls that come first must begin with a fixed character")
		case !f.callsFirst && (f.textBegin == nil || slices.Contains(f.textBegin, "")): // so no marker sets free text apart
			r.checkTriggers(v.At("triggers"), f, start)
		}
	}
	return f
}

// callStarts returns the fixed texts with which calls may start.
func (f *format) callStarts() []string {
	outer := f.callsBegin
	if outer == nil {
		outer = []string{""}
	}
	var starts []string
	for _, first := range outer {
		for _, second := range f.callBegin {
			starts = append(starts, fixedStart(first+second))
		}
	}
	return starts
}

// checkTriggers makes sure that free text can neither hide a call nor blur where one begins.
func (r *reader) checkTriggers(at *jsonvalue.Value, f *format, begin string) {
	var triggers []string
	for _, trigger := range f.triggers {
		triggers = append(triggers, trigger.Text)
	}
	if !slices.ContainsFunc(triggers, func(trigger string) bool { return strings.HasPrefix(begin, trigger) }) {
		r.Fail(refusal.Malformed, at, "calls begin with %q, which starts with no trigger", begin)
	} else if overlaps := structural.Overlaps(triggers, begin); len(overlaps) > 0 {
		r.Fail(refusal.Malformed, at, "after the text %q, a trigger would overlap the begin of a call", overlaps[0])
	}
}

// piece reads a fixed text of a format.
func (r *reader) piece(v *jsonvalue.Value) string {
	text := r.String(v)
	if len(text) > maxSpellingSize {
		r.Fail(refusal.TooLarge, v, "the string has %d bytes; the limit is %d", len(text), maxSpellingSize)
	}
	return text
}

// spellings reads one string or a list of them.
func (r *reader) spellings(v *jsonvalue.Value) []string {
	if v == nil {
		return nil
	}
	if v.Kind != jsonvalue.Array {
		return []string{r.piece(v)}
	}
	if len(v.Items) == 0 || len(v.Items) > maxSpellings {
		r.Fail(refusal.Malformed, v, "expected 1 to %d strings, found %d", maxSpellings, len(v.Items))
		return nil
	}
	var texts []string
	for _, item := range v.Items {
		texts = append(texts, r.piece(item))
	}
	return texts
}
