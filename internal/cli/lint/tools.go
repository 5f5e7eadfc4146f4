package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

const (
	// alike is the percentage of their words that two descriptions must have in common: all but one in a long sentence.
	alike = 80
	// maxWords bounds the words of a description that are compared.
	maxWords = 200
)

var (
	// filler says nothing about what a tool is for.
	filler = onlyWord(`a an the this that it its of for to from in on with by and or is are be as at you your can will given
		specified specific certain some various use[sd]? tool function helper utility method do doe[s]? get retrieve fetch return
		handle[sd]? process(?:e)? manage perform run execute call help work stuff thing something data information info input
		output request result operation task todo tbd description`)
	catchAllPhrase = phrase(`\b(?:(?:do|does|handles?|for) (?:anything|everything)|(?:anything|everything) else|` +
		`general[- ]purpose (?:tool|function)|catch[- ]all|` +
		`(?:any|all|arbitrary) (?:other |kinds? of )?(?:tasks?|actions?|operations?|requests?)\b[.,]?` +
		`(?:$| (?:you|the user|that))|no other tool)`)
	catchAllName = onlyWord(`(?:do|run|execute|perform|handle)(?:_(?:anything|everything|action|task|operation|request))? misc other
		fallback generic general catch_all (?:generic|general|universal)_(?:tool|action)`)
	selector = onlyWord(`action operation op command task function endpoint tool (?:action|operation|function|tool)_(?:name|type)`)
	payload  = onlyWord(`args arguments params parameters payload data input options body`)
)

func (l *linter) checkTool(tool envelope.Tool, input *schema.Schema) {
	at := cmp.Or(tool.Source.Get("description"), tool.Source)
	const describe = "say what it does, what it returns, and when to use it in place of the others"
	words, named := contentWords(tool.Description), contentWords(tool.Name)
	// How many words the description adds to those of the name.
	own := len(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return slices.Contains(named, word) }))
	switch {
	case strings.TrimSpace(tool.Description) == "":
		l.report(at, vagueTool, describe, "%.60q has no description, so the model must guess from its name", tool.Name)
	case own == 0 && len(words) < 3 || len(words) < 2:
		l.report(at, vagueTool, describe, "the description of %.60q says little more than its name", tool.Name)
	}

	const split = "split it into one tool for each action, or list its actions in an enum and declare their arguments"
	found := catchAllPhrase.FindString(tool.Description)
	action, arguments := dispatch(input)
	switch {
	case found != "":
		l.report(tool.Source, catchAllTool, split,
			"%.60q is described with %.60q, so it draws calls from every other tool", tool.Name, found)
	case catchAllName.MatchString(spaced(tool.Name)) && own < 4:
		l.report(tool.Source, catchAllTool, split,
			"the name %.60q fits any request, so it draws calls from every other tool", tool.Name)
	case action != "" && arguments != "":
		l.report(tool.Source, catchAllTool, split,
			"%.60q takes any %q with any %q, so no schema guides the call", tool.Name, action, arguments)
	}

	for _, other := range tool.Others {
		if schema.Asserts(&jsonvalue.Value{Members: []jsonvalue.Member{other}}) {
			l.report(other.Value, ignoredKeyword, "move it into the schema of the tool's arguments",
				"%s has no effect outside the schema", other.Name)
		}
	}
}

// dispatch returns the names of a free string that picks an action and of a free value that goes with it.
func dispatch(input *schema.Schema) (action, arguments string) {
	for _, p := range schemafile.PartsOf(input).Properties() {
		parts := schemafile.PartsOf(p.Schemas...)
		if _, listed := parts.Enum(); listed != nil {
			continue
		}
		switch name := spaced(p.Name); {
		case selector.MatchString(name) && parts.Types() == schema.String && parts.ImpliedTypes() == 0:
			action = p.Name
		case payload.MatchString(name) && slices.ContainsFunc(shapes(parts), isFreeForm):
			arguments = p.Name
		}
	}
	return action, arguments
}

func isFreeForm(parts schemafile.Parts) bool {
	return parts.Types()&(schema.Object|schema.String) != 0 && len(parts.Properties()) == 0
}

// compareTools reports each tool that a model could take for an earlier one in its list.
func (l *linter) compareTools() {
	tools := l.file.Tools
	words := make([][]string, len(tools))
	names := make([]string, len(tools))
	lists := make([]*jsonvalue.Value, len(tools))
	for i, tool := range tools {
		words[i] = contentWords(tool.Description)
		names[i] = strings.ReplaceAll(spaced(tool.Name), " ", "")
		lists[i] = listOf(tool)
		for j, earlier := range tools[:i] {
			if lists[i] != lists[j] {
				continue
			}
			if names[i] == names[j] {
				l.report(tool.Source.Get("name"), lookAlikeTools, "rename or remove one of them",
					"an earlier tool is named %.60q", earlier.Name)
				break
			}
			if len(words[i]) > 0 && resemble(words[i], words[j]) {
				fix := fmt.Sprintf("say in each when to use it and not %.60q, or merge the two", earlier.Name)
				l.report(tool.Source.Get("description"), lookAlikeTools, fix,
					"the descriptions of %.60q and %.60q are nearly the same", tool.Name, earlier.Name)
				break
			}
		}
	}
}

// listOf returns the array that holds a tool. A file of test cases has several.
func listOf(tool envelope.Tool) *jsonvalue.Value {
	v := tool.Source
	for v != nil && v.Kind != jsonvalue.Array {
		v = v.Parent
	}
	return v
}

// contentWords returns the sorted words of a text that carry its meaning, without their plural endings.
// In scripts that put no space between words, each character counts as one.
func contentWords(text string) (words []string) {
	for _, field := range strings.Fields(spaced(text)) {
		switch word := strings.TrimSuffix(field, "s"); {
		case strings.ContainsFunc(field, isUnspaced):
			words = append(words, strings.Split(field, "")...)
		case word != "" && !filler.MatchString(field) && !filler.MatchString(word):
			words = append(words, word)
		}
	}
	words = words[:min(len(words), maxWords)]
	slices.Sort(words)
	return slices.Compact(words)
}

func isUnspaced(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// resemble reports whether two sorted lists of words are alike. It stops early, since every pair of tools is compared.
func resemble(a, b []string) bool {
	spare := (len(a) + len(b)) * (100 - alike) / (100 + alike) // words that only one of them may have
	for len(a) > 0 && len(b) > 0 && spare >= 0 {
		switch strings.Compare(a[0], b[0]) {
		case 0:
			a = a[1:]
			b = b[1:]
		case -1:
			a = a[1:]
			spare--
		default:
			b = b[1:]
			spare--
		}
	}
	return len(a)+len(b) <= spare
}
