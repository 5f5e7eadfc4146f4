// Package toolformat knows how each family of models marks its tool calls and its reasoning.
//
// All of it comes from the files in formats/, one for each family, so a new family is one new file. A file has
// two parts. Its member "markup" says how to recognise a call in text that no grammar constrained, and is read here:
//
//	"markup": {
//	  "signs": ["<tool_call>"],
//	  "call_openers": ["<tool_call>"],
//	  "closers": ["</tool_call>", "<|im_end|>"]
//	}
//
// Its other members say exactly how a call is written, and the grammar's front end for tools builds a grammar from
// them. They have the form of a tools spec's "format" object.
package toolformat

import (
	"cmp"
	"embed"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"logitgate/internal/spec/jsonvalue"
)

// NamePlaceholder stands for a tool's name in the text that opens a call.
const NamePlaceholder = "{name}"

// MarkupMembers are the members that a format's "markup" may have. Each is a list of strings.
var MarkupMembers = []string{"signs", "call_openers", "answer_openers", "message_openers", "closers"}

// A Format is one of the built-in files.
type Format struct {
	Name       string           // the file's name, without .json
	Definition *jsonvalue.Value // the file's content, which callers share and must not change
}

//go:embed formats/*.json
var files embed.FS

// All returns the built-in formats, sorted by file name. Like every list of this package, the result is shared.
func All() []Format { return all() }

var all = sync.OnceValue(func() []Format {
	var formats []Format
	paths, _ := fs.Glob(files, "formats/*.json") // the pattern is well-formed
	for _, file := range paths {
		text, _ := files.ReadFile(file) // an embedded file can always be read
		name := strings.TrimSuffix(path.Base(file), ".json")
		formats = append(formats, Format{Name: name, Definition: jsonvalue.MustParse(string(text))})
	}
	return slices.Clip(formats)
})

// Markup is the text that models put around their calls and answers. In each list the longest string comes first, so
// the first one that matches at some position is the longest that does.
type Markup struct {
	// Signs show that a text holds a call, wherever they stand in it. One may be only the start of a marker.
	Signs []string
	// CallOpeners come before a call's arguments, and may hold NamePlaceholder.
	CallOpeners []string
	// AnswerOpeners come before an answer.
	AnswerOpeners []string
	// MessageOpeners come before either.
	MessageOpeners []string
	// Closers come after either.
	Closers []string
}

// Known returns the markup of all built-in formats together.
func Known() Markup { return known() }

var known = sync.OnceValue(func() Markup {
	collect := func(member string) []string {
		var markers []string
		for _, format := range All() {
			markers = append(markers, texts(format.Definition.At("markup", member))...)
		}
		return longestFirst(markers)
	}
	return Markup{
		Signs:          collect("signs"),
		CallOpeners:    collect("call_openers"),
		AnswerOpeners:  collect("answer_openers"),
		MessageOpeners: collect("message_openers"),
		Closers:        collect("closers"),
	}
})

// HasCall reports whether a text holds a sign of a call in some built-in format.
func HasCall(text string) bool {
	return slices.ContainsFunc(Known().Signs, func(sign string) bool { return strings.Contains(text, sign) })
}

// SignsWith returns the known signs, and those of a user's own format object, whose triggers count as signs too.
// For any other value, such as nil or a format's name, it returns the known signs.
func SignsWith(format *jsonvalue.Value) []string {
	own := slices.Concat(texts(format.At("triggers")), texts(format.At("markup", "signs")))
	if len(own) == 0 {
		return Known().Signs
	}
	return longestFirst(append(own, Known().Signs...))
}

// Openers returns what may come before the arguments of the named tool, or before an answer if the name is empty.
func (m Markup) Openers(tool string) []string {
	if tool == "" {
		return slices.Concat(m.AnswerOpeners, m.MessageOpeners)
	}
	openers := slices.Concat(m.CallOpeners, m.MessageOpeners)
	for i, opener := range openers {
		openers[i] = strings.ReplaceAll(opener, NamePlaceholder, tool)
	}
	return openers
}

// A Reasoning is the pair of markers around the free text with which a model may begin its output.
type Reasoning struct{ Start, End string }

// Reasonings returns each distinct pair of the built-in formats. It leaves out reasoning that is "inline", which is
// a message of its own, with markers that other messages have too, and reasoning that opens with plain words, with
// which another model could open its answer.
func Reasonings() []Reasoning { return reasonings() }

var reasonings = sync.OnceValue(func() []Reasoning {
	var pairs []Reasoning
	for _, format := range All() {
		written := format.Definition.At("reasoning")
		if written == nil || written.At("inline").Is(jsonvalue.True) {
			continue
		}
		pair := Reasoning{Start: strings.TrimSpace(written.GetText("start")), End: written.GetText("end")}
		if strings.ContainsAny(pair.Start, "<[") && !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	return slices.Clip(pairs)
})

// texts returns the strings of an array, but for the empty one, which every text would match.
func texts(array *jsonvalue.Value) []string {
	var found []string
	for _, item := range array.AsItems() {
		if text := item.AsString(); text != "" {
			found = append(found, text)
		}
	}
	return found
}

// longestFirst sorts markers in place and drops repeats.
func longestFirst(markers []string) []string {
	slices.SortFunc(markers, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Clip(slices.Compact(markers))
}
