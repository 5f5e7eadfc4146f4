package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"logitgate/internal/spec/textfile"
	"logitgate/internal/spec/yaml12"
)

// maxNodes is more than a file of the largest size can spell out, and stops anchors that multiply.
const maxNodes = maxFileBytes / 2

const quoteTheBang = "put an expression that starts with ! in quotes"

var (
	errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	bareBang    = regexp.MustCompile(`^[\s-]*expression:\s*!`)
	jsonEscape  = regexp.MustCompile(`\\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|\\.`)
	lineBreak   = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]") // as YAML counts lines
)

// A reader reads one file. It keeps its first error, after which its results mean nothing.
// Its methods take nil for a node that is absent.
type reader struct {
	file  string
	lines []string
	err   error
	nodes int                  // how many have been read
	rules map[*yaml.Node]*rule // so that one with an anchor is compiled once

	reportOnly []string // as in Policy
	governs    bool
}

func (r *reader) fail(at *yaml.Node, format string, args ...any) { r.failAt(at.Line, format, args...) }

func (r *reader) failAt(line int, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s:%d: %s", r.file, max(line, 1), fmt.Sprintf(format, args...))
	}
}

// document returns the root of the text's one document.
func (r *reader) document(text string) *yaml.Node {
	text = textfile.TrimMark(text)
	// JSON is nearly YAML. Respelling the rest keeps the lines, which errors need.
	if json.Valid([]byte(text)) {
		text = jsonEscape.ReplaceAllStringFunc(text, asYAMLEscape)
		text = strings.ReplaceAll(text, "\t", " ")
	}
	r.lines = lineBreak.Split(text, -1)
	if at := slices.IndexFunc(r.lines, func(line string) bool { return !utf8.ValidString(line) }); at >= 0 {
		r.failAt(at+1, "the text is not UTF-8")
		return nil
	}
	documents, err := decode(text)
	switch {
	case err != nil:
		line := r.lineOf(err)
		r.failAt(line, "%s", explain(err, r.lines[line-1], yaml12.Hint(text)))
	case len(documents) == 0:
		r.failAt(1, "the policy is empty; the least that it holds is version: %d", version)
	case len(documents) > 1:
		r.fail(documents[1], "a policy is one YAML document")
	default:
		return documents[0].Content[0]
	}
	return nil
}

// decode returns the first two documents, if there are so many.
func decode(text string) (documents []*yaml.Node, err error) {
	for decoder := yaml12.NewDecoder(text); len(documents) < 2; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, &document)
	}
	return documents, nil
}

// lineOf returns the line by whose end the text has a syntax error. The error itself has no line, or one near
// the start of the enclosing block.
func (r *reader) lineOf(syntax error) int {
	return 1 + sort.Search(len(r.lines)-1, func(i int) bool {
		_, err := decode(strings.Join(r.lines[:i+1], "\n") + "\n")
		return err != nil && err.Error() == syntax.Error()
	})
}

// explain words a syntax error, whose usual causes are hard to see on the line.
func explain(syntax error, line, hint string) string {
	switch {
	case bareBang.MatchString(line):
		return quoteTheBang
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "indent with spaces, not tabs"
	}
	return fmt.Sprintf("%s, at %.60q%s", errorPrefix.ReplaceAllString(syntax.Error(), ""), strings.TrimLeft(line, " "), hint)
}

// asYAMLEscape respells the two escapes of JSON that the YAML reader lacks.
func asYAMLEscape(escape string) string {
	var text string
	if escape != `\/` && len(escape) == 2 || json.Unmarshal([]byte(`"`+escape+`"`), &text) != nil {
		return escape
	}
	first, _ := utf8.DecodeRuneInString(text)
	return fmt.Sprintf(`\U%08x`, first)
}

// child counts a node, and returns it, or the node that it refers to by an anchor.
func (r *reader) child(node *yaml.Node) *yaml.Node {
	r.nodes++
	if r.nodes > maxNodes {
		r.fail(node, "anchors expand to more than %d values", maxNodes)
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// is reports whether a node is present and has the tag. Any other tag is an error.
func (r *reader) is(node *yaml.Node, tag, expected string) bool {
	if node == nil || r.err != nil {
		return false
	}
	if tag == "!!map" && node.ShortTag() == "!!null" {
		r.fail(node, "expected a mapping, found nothing; indent what belongs here, or write {}")
	} else if yaml12.Tag(node) != tag && node.ShortTag() != tag { // stored policies may rely on the library's reading
		r.fail(node, "expected %s, found %s", expected, describe(node))
	}
	return r.err == nil
}

// describe names what was found in place of what was expected.
func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case node.ShortTag() == "!!null":
		return "nothing"
	case node.ShortTag() == "!!str":
		return fmt.Sprintf("the text %.40q", node.Value)
	}
	return fmt.Sprintf("%.40s", node.Value)
}

// pairs yields the keys and values of a mapping.
func (r *reader) pairs(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		lines := map[string]int{}
		for i := 0; r.is(node, "!!map", "a mapping") && i < len(node.Content); i += 2 {
			key := r.child(node.Content[i])
			if line, repeated := lines[key.Value]; repeated {
				r.fail(key, "the key %.128q is already on line %d", key.Value, line)
			}
			// A name with a no-break space pasted beside it would match no tool, and so turn its rules off.
			if strings.TrimFunc(key.Value, isInvisible) != key.Value {
				r.fail(key, "the key %.128q starts or ends with a blank or an invisible character", key.Value)
			}
			lines[key.Value] = key.Line
			if !r.is(key, "!!str", "a key") || !yield(key, r.child(node.Content[i+1])) {
				return
			}
		}
	}
}

func isInvisible(c rune) bool { return c == ' ' || !unicode.IsPrint(c) }

// items yields the items of a list.
func (r *reader) items(node *yaml.Node) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) {
		for i := 0; r.is(node, "!!seq", "a list") && i < len(node.Content); i++ {
			if !yield(r.child(node.Content[i])) {
				return
			}
		}
	}
}

// fields reads a mapping that may have only the known keys.
func (r *reader) fields(node *yaml.Node, known ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	for key, value := range r.pairs(node) {
		fields[key.Value] = value
		if !slices.Contains(known, key.Value) {
			r.fail(key, "unknown key %.40q; the keys here are %s", key.Value, strings.Join(known, ", "))
		}
	}
	return fields
}

func (r *reader) require(node *yaml.Node, fields map[string]*yaml.Node, keys ...string) {
	for _, key := range keys {
		if r.err == nil && fields[key] == nil {
			r.fail(node, "the key %q is missing", key)
		}
	}
}

// text reads a string that is not blank, and trims it.
func (r *reader) text(node *yaml.Node) string {
	if !r.is(node, "!!str", "a text") {
		return ""
	}
	text := strings.TrimSpace(node.Value)
	if text == "" {
		r.fail(node, "this text is empty")
	}
	return text
}

// word reads one of two or more words, of which the first is the default.
func (r *reader) word(node *yaml.Node, words ...string) string {
	if node == nil {
		return words[0]
	}
	if last := len(words) - 1; !slices.Contains(words, node.Value) {
		r.fail(node, "expected %s or %s, found %s", strings.Join(words[:last], ", "), words[last], describe(node))
	}
	return node.Value
}

func (r *reader) boolean(node *yaml.Node, absent bool) bool {
	if !r.is(node, "!!bool", "true or false") {
		return absent
	}
	return strings.EqualFold(node.Value, "true")
}

func (r *reader) integer(node *yaml.Node, least, most, absent int) int {
	if !r.is(node, "!!int", "a whole number") {
		return absent
	}
	n, err := strconv.Atoi(node.Value)
	if err != nil || n < least || n > most {
		r.fail(node, "expected a whole number from %d to %d, found %s", least, most, describe(node))
	}
	return n
}

// startsWithBang looks at the text itself, because YAML drops a ! that stands alone, and leaves no trace of it.
func (r *reader) startsWithBang(node *yaml.Node) bool {
	line := []rune(r.lines[min(node.Line, len(r.lines))-1])
	rest := string(line[min(node.Column-1, len(line)):])
	if node.Anchor != "" {
		rest = strings.TrimSpace(strings.TrimPrefix(rest, "&"+node.Anchor))
	}
	return strings.HasPrefix(rest, "!")
}

// lineIn returns the line of the file that holds a line of a text, where the style keeps lines apart.
func lineIn(text *yaml.Node, line int) int {
	if text.Style&yaml.LiteralStyle != 0 {
		return text.Line + line
	}
	return text.Line
}
