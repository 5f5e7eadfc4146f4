package grammar

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar/internal/frontend/structural"
	"logitgate/grammar/internal/lowered/style"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

// A quoting is how one style writes the input of a custom tool.
type quoting struct {
	style       string
	open, close string
	banned      *regexp.Regexp // nil if the style has escapes
	markup      []string       // some that it bans, in two parts
}

func quotingOf(name string) quoting {
	s := style.Find(name)
	if s == nil {
		return quoting{style: name, open: `{"input":"`, close: `"}`}
	}
	var quotes style.Span
	if len(s.Outer.Strings) > 0 {
		quotes = s.Outer.Strings[0]
	}
	if s.Outer.Newlines {
		quotes = style.Span{Open: "\n", Close: "\n"}
	}
	fill := strings.NewReplacer(style.Blanks, "", style.Space, "", style.Key, "input", style.Type, s.Outer.Types[schema.String]).Replace
	q := quoting{style: name, open: fill(s.Outer.Object.Open + s.Outer.Member.Open + quotes.Open)}
	q.close = fill(quotes.Close + s.Outer.Member.Close + s.Outer.Object.Close)
	if s.Banned != "" {
		q.banned = regexp.MustCompile(s.Banned)
		markup := q.banned.FindString(q.close)
		q.markup = []string{markup[:1], markup[1:]}
	}
	return q
}

func (q quoting) write(input string) string {
	if q.banned == nil {
		quoted := jsonvalue.AppendQuoted(nil, input)
		input = string(quoted[1 : len(quoted)-1])
	}
	return q.open + input + q.close
}

func (q quoting) read(text string) (input string, err error) {
	text = strings.TrimPrefix(text, q.open)
	if q.banned == nil {
		err = json.NewDecoder(strings.NewReader(`"` + text)).Decode(&input)
		return input, err
	}
	end := strings.LastIndex(text, q.markup[0]+q.markup[1])
	if end < 0 {
		return "", errors.New("the string is not closed")
	}
	before, _, _ := strings.Cut(q.close, q.markup[0])
	return strings.TrimSuffix(text[:end], before), nil
}

func (q quoting) compile(c *Compiler, lark string) (*Grammar, error) {
	source, err := Parse(Spec{Kind: StructuralTag, Text: fmt.Sprintf(
		`{"type": "custom_input", "style": %q, "content": {"type": "grammar", "syntax": "lark", "grammar": %s}}`,
		q.style, jsonvalue.AppendQuoted(nil, lark))})
	if err != nil {
		return nil, err
	}
	return c.Compile(source)
}

func (q quoting) bans(input string) bool { return q.banned != nil && q.banned.MatchString(input) }

func matchesText(g *Grammar, text string) bool {
	end, ok := g.Start().AfterText([]byte(text))
	return ok && end.Accepting()
}

// quotedGrammar returns a random Lark grammar whose terminals run into each other at escapes, and can spell markup.
func quotedGrammar(random *rand.Rand, q quoting) string {
	terminals := []string{
		`"a"`, `"n"`, `"an"`, `"\""`, `"\n"`, `"\\"`, `"a\n"`, `"\\n"`, `"\"\""`, `"\x01"`, `"é"`, `/a+/`, `/[an]+/`, `/\n+/`, `/[a"]+/`,
		`/[\\n]*/`, `/.+/`, `/.*/`, `/[^"]+/`, `/[^\\]/`, `/"[^"]*"/`, `/".*?"/`, `/[\x01a]+/`, `/[\x02\n]{1,2}/`, `/a(\\.)?/`,
		"HIGH", "LOW", "lazy", "BOTH",
	}
	for _, part := range q.markup {
		terminals = append(terminals, fmt.Sprintf("%q", part), fmt.Sprintf("%q", part), fmt.Sprintf("%q", "a"+part))
	}
	if q.markup != nil {
		split := fmt.Sprintf(`(%q "a"? %q)`, q.markup[0], q.markup[1]) // across terminals
		terminals = append(terminals, split, split, split)
	}
	var piece func(depth int) string
	piece = func(depth int) string {
		switch random.IntN(7 + 10*min(depth, 1)) {
		case 0, 1, 2, 3, 4, 5:
			return terminals[random.IntN(len(terminals))]
		case 6:
			return fmt.Sprint("r", random.IntN(2))
		case 7, 8, 9:
			return "(" + piece(depth-1) + ")" + []string{"*", "+", "?"}[random.IntN(3)]
		case 10, 11, 12:
			return "(" + piece(depth-1) + " | " + piece(depth-1) + ")"
		}
		return piece(depth-1) + " " + piece(depth-1)
	}
	ignored := []string{"", "", `%ignore " "`, `%ignore /[ \n]+/`, "%ignore /[ \\n]+/\n%ignore /\\\\[^\\n]*/"}
	return fmt.Sprintf("start: r0 r1\nr0: %s\nr1: %s\n%s", piece(2), piece(2), ignored[random.IntN(len(ignored))]) + `
HIGH.2: /a"?/
LOW.-1: /[a\n"]+/
BOTH: /[^ ]+/ & ~/.*\\/
lazy[lazy]: /[^a]*/ "\n"`
}

// vocabularyOf has each byte, and each pair of some pieces of a written input.
func vocabularyOf(t *testing.T, q quoting) *vocab.Vocabulary {
	t.Helper()
	pieces := []string{"a", "n", " ", `"`, `\`, `\n`, `\"`, `\\`, `\u000`, "1", "é"}
	if q.banned != nil {
		pieces = slices.Concat([]string{"a", "n", " ", `"`, `\`, "\n", "é", q.close}, q.markup)
	}
	tokens := [][]byte{[]byte("\x00stop")}
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b)})
	}
	for _, first := range pieces {
		for _, second := range pieces {
			tokens = append(tokens, []byte(first+second), []byte("a"+first+second+"n"))
		}
	}
	v, err := vocab.New(tokens, nil, []int32{0})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// TestACustomInputHasTheLanguageOfItsGrammar compares random grammars in each style with themselves as plain specs.
func TestACustomInputHasTheLanguageOfItsGrammar(t *testing.T) {
	var total, refused int
	for i, name := range structural.StyleNames() {
		q := quotingOf(name)
		compiler := NewCompiler(vocabularyOf(t, q), 0)
		seeds := byLength(4, 10)
		if q.banned == nil || name == "qwen_xml" {
			seeds *= 8
		}
		var compared, accepted int
		for seed := range seeds {
			random := rand.New(rand.NewPCG(uint64(seed), uint64(i)))
			lark := quotedGrammar(random, q)
			plain, err := compileLark(compiler, lark, Options{})
			if err != nil {
				continue
			}
			quoted, err := q.compile(compiler, lark)
			if e, ok := errors.AsType[*Error](err); ok && q.banned != nil && e.Cause == Unsatisfiable {
				continue // each of its texts has markup
			}
			if e, ok := errors.AsType[*Error](err); ok && q.banned != nil && e.Cause == Unsupported && e.Line > 0 {
				refused++ // a filter multiplies the places of a dead branch, past what a search may visit
				continue
			}
			if err == nil {
				var count int
				count, err = q.compare(plain, quoted, random)
				compared++
				accepted += count
			}
			if err != nil {
				t.Errorf("%s, seed %d: %v\n%s", name, seed, err, lark)
			}
		}
		if compared < seeds/4 || accepted < 2*compared {
			t.Errorf("%s: only %d of %d grammars were compared, on %d valid texts", name, compared, seeds, accepted)
		}
		total += compared
	}
	t.Logf("%d grammars were compared, and %d refused", total, refused)
	if refused > total/50 {
		t.Error("too many were refused")
	}
}

// compare judges outputs of each grammar by the other, and changes of those by both. It returns how many are valid.
func (q quoting) compare(plain, quoted *Grammar, random *rand.Rand) (accepted int, err error) {
	opened, ok := quoted.Start().AfterText([]byte(q.open))
	if !ok {
		return 0, errors.New("the string cannot be opened")
	}
	pieces := slices.Concat([]string{"", "a", "n", " ", `"`, `\`, "\n", "\x01", "\x02", "é", strings.Join(q.markup, "")}, q.markup)
	v := quoted.compiler.Vocabulary()
	for range 3 {
		text, err := walkToTheEnd(v, opened, random)
		if err != nil {
			return 0, err
		}
		written, err := q.read(text)
		if err != nil || q.bans(written) || !matchesText(plain, written) {
			return 0, fmt.Errorf("the output %q is not valid: %v", text, err)
		}
		valid, err := walkToTheEnd(v, plain.Start(), random)
		if err != nil {
			return 0, err
		}
		for i := range 60 {
			input := []rune([]string{written, valid, ""}[i%3])
			for range i / 15 {
				at := random.IntN(len(input) + 1)
				input = slices.Replace(input, at, min(at+random.IntN(2), len(input)), []rune(pieces[random.IntN(len(pieces))])...)
			}
			want := matchesText(plain, string(input)) && !q.bans(string(input))
			if matchesText(quoted, q.write(string(input))) != want {
				return 0, fmt.Errorf("the verdict on %q is not %v", string(input), want)
			}
			if want {
				accepted++
			}
		}
	}
	return accepted, nil
}

// walkToTheEnd takes some random tokens freely, and then finishes under a budget. Each mask must have some token, and
// the free ones just those that Advance takes.
func walkToTheEnd(v *vocab.Vocabulary, m Matcher, random *rand.Rand) (text string, err error) {
	free := random.IntN(6)
	for step := 0; ; step++ {
		if step == free {
			far, err := m.Within(1000)
			if err == nil {
				m, err = m.Within(far.Needed())
			}
			if err != nil {
				return "", fmt.Errorf("no ending after %q: %w", text, err)
			}
		}
		allowed, err := m.Mask()
		if err != nil || allowed.Count() == 0 {
			return "", fmt.Errorf("a dead end after %q: %v", text, err)
		}
		for token := int32(0); step < free && token < int32(v.Size()); token++ {
			if _, err := m.Advance(token); (err == nil) != allowed.Has(token) {
				return "", fmt.Errorf("after %q, the mask is wrong about %q: %v", text, v.Bytes(token), err)
			}
		}
		choices := allowed.AppendTokens(nil)
		token := choices[max(random.IntN(len(choices)), random.IntN(len(choices)))] // the pieces come last
		if token == 0 {
			return text, nil
		}
		text += string(v.Bytes(token))
		m, _ = m.Advance(token)
	}
}

func TestBlanksInACustomInputKeepTheirCap(t *testing.T) {
	q := quotingOf("json")
	g, err := q.compile(NewCompiler(testvocab.Small(), 0), `start: INT INT /\n*"/`+larkWords+`%ignore /\n+/`)
	if err != nil {
		t.Fatal(err)
	}
	blanks := strings.Repeat("\n", 128)
	for input, want := range map[string]bool{"1" + blanks + `2"`: true, "1\n2" + blanks + `"`: true, "1\n" + blanks + `2"`: false} {
		if matchesText(g, q.write(input)) != want {
			t.Errorf("the verdict on %q is not %v", input, want)
		}
	}
}

func TestAFilteredInputIsNoSlowerWhenItIsNested(t *testing.T) {
	v, q := testvocab.Small(), quotingOf("qwen_xml")
	work := func(depth int) int {
		g, err := q.compile(NewCompiler(v, 0), `start: "<" NAME ">" (start | /[^<]+/)* "</" NAME ">"`+larkWords)
		if err != nil {
			t.Fatal(err)
		}
		tokens, err := v.Encode(q.open + strings.Repeat("<a>b", depth))
		if err != nil {
			t.Fatal(err)
		}
		var meter Meter
		m := g.Start().Metered(&meter)
		spent := 0
		for i, token := range tokens {
			meter.Reset(StepWork)
			maskOf(t, m)
			if m, err = m.Advance(token); err != nil {
				t.Fatal(err)
			}
			if i >= len(tokens)-8 {
				spent += meter.Spent()
			}
		}
		return spent
	}
	if shallow, deep := work(10), work(200); deep > 2*shallow {
		t.Errorf("the last steps take %d units at a depth of 200, and %d at 10", deep, shallow)
	}
}

// commonInputs are the kinds of grammar that custom tools have.
var commonInputs = []struct {
	name, lark     string
	valid, invalid []string
}{
	{
		"patch", `start: "*** Begin Patch" LF file+ "*** End Patch" LF?
file: "*** Add File: " path LF ("+" /(.*)/ LF)+ | "*** Delete File: " path LF | "*** Update File: " path LF move? change?
path: /(.+)/
move: "*** Move to: " path LF
change: (("@@" | "@@ " /(.+)/) LF | ("+" | "-" | " ") /(.*)/ LF)+ ("*** End of File" LF)?
%import common.LF`,
		[]string{"*** Begin Patch\n*** Update File: a.py\n@@ def f():\n-\treturn \"a\\n\"\n+\treturn x < y and z\n \n*** End Patch\n"},
		[]string{"*** Begin Patch\n*** Add File: a\nb\n*** End Patch"},
	},
	{
		"arithmetic", `start: sum ("<" sum)?
sum: term (("+" | "-" | "*" | "mod") term)*
term: NUMBER | CNAME | "(" sum ")" | "pair" NUMBER NUMBER
%import common (NUMBER, CNAME, WS)
%ignore WS`,
		[]string{"(1.5 +\n\tx) mod 2 < (pair 3 4)"}, []string{"pair 34", "amod2 b", "xmod 2"},
	},
	{
		"sql", `start: query ";"
query: "SELECT" value ("," value)* "FROM" (CNAME | "(" query ")") ("WHERE" test ("AND" test)*)?
test: value ("=" | "<" | "<=" | ">") value
value: CNAME | NUMBER | ESCAPED_STRING | /'([^']|'')*'/
%import common (NUMBER, CNAME, ESCAPED_STRING, WS, SQL_COMMENT)
%ignore WS
%ignore SQL_COMMENT`,
		[]string{"SELECT a,\n\t\"b \\\" c\" -- the \"best\" <b>\nFROM (SELECT x FROM t) WHERE a <= 'it''s\n<i>here</i>' AND b = 2;"},
		[]string{"SELECT aFROM t;", "SELECT a -- FROM t;", "SELECT a, --\"b\" FROM t;"},
	},
}

func TestCommonCustomInputsRunInEveryStyle(t *testing.T) {
	v := testvocab.Small()
	compiler := NewCompiler(v, 0)
	for _, name := range structural.StyleNames() {
		q := quotingOf(name)
		for _, c := range commonInputs {
			g, err := q.compile(compiler, c.lark)
			if err != nil {
				t.Errorf("%s in %s: %v", c.name, name, err)
				continue
			}
			for i, input := range slices.Concat(c.valid, c.invalid) {
				if want := i < len(c.valid); takesText(t, v, g, q.write(input)) != want {
					t.Errorf("%s in %s: the verdict on %q is not %v", c.name, name, input, want)
				}
			}
		}
	}
}
