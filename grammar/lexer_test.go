package grammar

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

// takesText reports whether a grammar's masks allow a text and then the end.
func takesText(t *testing.T, v *vocab.Vocabulary, g *Grammar, text string) bool {
	t.Helper()
	tokens, err := v.Encode(text)
	if err != nil {
		t.Fatal(err)
	}
	m := g.Start()
	for _, token := range tokens {
		allowed, err := m.Mask()
		if err != nil {
			t.Fatal(err)
		}
		if !allowed.Has(token) {
			return false
		}
		if m, err = m.Advance(token); err != nil {
			t.Fatal(err)
		}
	}
	return m.Accepting()
}

func compileLark(c *Compiler, text string, options Options) (*Grammar, error) {
	source, err := Parse(Spec{Kind: Lark, Text: text, Options: options})
	if err != nil {
		return nil, err
	}
	return c.Compile(source)
}

const (
	larkWords    = "\nINT: /[0-9]+/\nNAME: /[a-zA-Z]+/\n"
	larkTriggers = "start: use* ANY\nopen[lazy]: ANY \"<use\"\nuse: open \">\" %json {\"type\": \"integer\"} \"</use>\"\nANY: /(.|\\n)*/"
)

func TestLongestMatch(t *testing.T) {
	v := testvocab.Small()
	compiler := NewCompiler(v, 0)
	blanks := strings.Repeat(" ", 128)
	for _, c := range []struct {
		lark           string
		valid, invalid []string
	}{
		{`start: "move" INT INT` + larkWords + `%ignore " "`, []string{"move 3 4", " move3" + blanks + "4 "}, []string{"move 34", "move3 " + blanks + "4"}},
		{`start: "SELECT" NAME "FROM" NAME` + larkWords + `%ignore " "`, []string{"SELECTa FROMb"}, []string{"SELECT aFROMb"}},
		{`start: "if" "(" | NAME "="` + larkWords, []string{"if(", "if=", "ifs="}, []string{"ifs("}},
		{"start: IF \"(\" | NAME \"=\"\nIF.2: \"if\"" + larkWords, []string{"if(", "i=", "of="}, []string{"if=", "ifs="}},
		{"start: \"if\" \"(\" | NAME \"=\"\nIF.2: \"if\"" + larkWords, []string{"if("}, []string{"if="}},
		{`start: "a" "b" "d" | "abc"`, []string{"abc"}, []string{"abd"}},
		{`start: "a" " b"` + "\n" + `%ignore " "`, []string{"a b", "a  b"}, []string{"ab"}},
		{"start: NAME NAME" + larkWords + "%ignore /#.*/\n%ignore \"\\n\"", []string{"a#b\nc#", "a\n\nb"}, []string{"a#b"}},
		{larkTriggers, []string{"", "a <us", "a<use>1</use>b<use>2</use>"}, []string{"a<use>x</use>", "<use", "<use>1"}},
		{`start: /.+/ </think> NAME "1"` + larkWords, []string{"a b</think>c1"}, []string{"a b"}},
	} {
		g, err := compileLark(compiler, c.lark, Options{})
		if err != nil {
			t.Errorf("%s: %v", c.lark, err)
			continue
		}
		for want, texts := range map[bool][]string{true: c.valid, false: c.invalid} {
			for _, text := range texts {
				if takesText(t, v, g, text) != want {
					t.Errorf("%s\nthe verdict on %q is not %v", c.lark, text, want)
				}
			}
		}
	}
}

func TestTheWayIntoAStrandIsMasked(t *testing.T) {
	compiler := NewCompiler(testvocab.Small(), 0)
	for lark, forced := range map[string]string{
		`start: "a" INT INT | "no"`:                  "no",
		`start: /x+|yes/ "x"`:                        "yesx",
		`start: "<" (NAME "x" | "1") ">"`:            "<1>",
		`start: %json {} INT INT | "none"`:           "none",
		`start: </think> INT INT | "a" | "a"`:        "a",
		"start: A | B INT INT\nA: /a|b/\nB.2: \"a\"": "b",
	} {
		g, err := compileLark(compiler, lark+larkWords, Options{})
		if err != nil {
			t.Errorf("%s: %v", lark, err)
			continue
		}
		if got, _, err := g.Start().Forced(); err != nil || string(got) != forced {
			t.Errorf("%s: got %q and %v, want %q", lark, got, err, forced)
		}
	}
}

func TestStrandsAreRefusedWithTheirLine(t *testing.T) {
	compiler := NewCompiler(testvocab.Small(), 0)
	for lark, cause := range map[string]Cause{
		"start: \"move\" pair\npair: INT INT":                   Unsatisfiable,
		"start: \"a\" pair\npair: / +/ \"b\"\n%ignore / +/":     Unsatisfiable,
		"start: \"(\" pair\npair: NAME \"x\"":                   Unsatisfiable,
		"start: \"a\" | deep\ndeep: \"(\" deep \")\" | INT INT": Unsupported,
	} {
		_, err := compileLark(compiler, lark+larkWords, Options{})
		if e, ok := errors.AsType[*Error](err); !ok || e.Cause != cause || e.Line != 2 {
			t.Errorf("%s: got %v", lark, err)
		}
	}
}

func TestCountedTextCannotSwallowATrigger(t *testing.T) {
	compiler := NewCompiler(testvocab.Small(), 0)
	for lark, refused := range map[string]bool{
		"start: (a INT)* b\nb[max_tokens=9]: /.*/\na[lazy]: /.*/ \"<\"":                      true,
		"start: (a INT | /.+/)+\na[max_tokens=9, lazy]: /.*/ \"<\"":                          true,
		"start: (a INT)? /.+/\na[max_tokens=9, suffix=\"<\"]: /.*/\n%ignore \" \"":           true,
		"start: a INT | b\na[max_tokens=9, suffix=\"<\"]: /.*/\nb[suffix=\">\"]: /.*/":       true,
		"start: a | \"no\"\na[max_tokens=9, suffix=\";\"]: /.*/":                             false,
		"start: a INT | b NAME\na[max_tokens=9, suffix=\";\"]: /.*/\nb[suffix=\";\"]: /.*/":  false,
		"start: \":\" a \":\" b\na[max_tokens=9, suffix=\";\"]: /.*/\nb[max_tokens=9]: /.*/": false,
	} {
		_, err := compileLark(compiler, lark+larkWords, Options{})
		e, _ := errors.AsType[*Error](err)
		if refused && (e == nil || e.Cause != Unsupported || e.Line != 2) || !refused && err != nil {
			t.Errorf("%s: got %v", lark, err)
		}
	}
}

func TestLongestMatchInACustomTool(t *testing.T) {
	v := testvocab.Small()
	lark := `start: "move" INT INT (NAME /"[^"]*"/)?` + larkWords + "%import common.WS\n%ignore WS\n%ignore /#.*;/"
	tool := fmt.Sprintf(`{"type": "custom", "name": "f", "format": {"type": "grammar", "syntax": "lark", "definition": %q}}`, lark)
	g := mustCompile(t, NewCompiler(v, 0), Spec{Kind: Tools, Text: `{"format": "hermes", "tool_choice": "required", "tools": [` + tool + `]}`})
	for input, want := range map[string]bool{
		"move 3 4": true, "move\n3\t4\n": true, "move 3#\\;\n4 a \"b\n\\\" ": true, "move 34": false, "move 34 a\"\"": false,
	} {
		call := fmt.Sprintf("<tool_call>\n{\"name\": \"f\", \"arguments\": {\"input\": %q}}\n</tool_call>", input)
		if takesText(t, v, g, call) != want {
			t.Errorf("the verdict on %q is not %v", input, want)
		}
	}
}

// TestRunsOfCharactersKeepTheLanguage compares random grammars with twins, in which one more use of each class keeps
// it from being read in runs.
func TestRunsOfCharactersKeepTheLanguage(t *testing.T) {
	v := testvocab.Small()
	compiler := NewCompiler(v, 0)
	pieces := []string{
		"X*", "X+", "X*", "X+", "Y*", "Y+", "X", "X?", "X~2..3", `(X | "(")*`, `(X+ | ")")+`, `(X "("?)*`, "(X* Y)*", "w", "w+",
		`"("`, `")"`, `"ab"`, `" b"`, "INT", `%json {"enum": [1, 11]}`,
	}
	for seed := range uint64(byLength(20, 150)) {
		random := rand.New(rand.NewPCG(seed, 1))
		some := func() string { return pieces[random.IntN(len(pieces))] }
		ignored := []string{"", `%ignore " "`, "%ignore / +/\n%ignore /\\(1*\\)/"}[random.IntN(3)]
		lark := fmt.Sprintf("start: (%s %s | %s) %s | \"!\" INT INT?\nw: X+\nX: /[^()!]/\nY: /[a-z]/%s%s", some(), some(), some(), some(), larkWords, ignored)
		g, err := compileLark(compiler, lark, Options{})
		twin, twinErr := compileLark(compiler, lark+"\n%extend start: \"!!\" X \"!!\" Y", Options{})
		if err != nil || twinErr != nil {
			t.Fatalf("%s: %v, %v", lark, err, twinErr)
		}
		for range 60 {
			text := make([]byte, random.IntN(7))
			for i := range text {
				text[i] = "aabzz1 ()"[random.IntN(9)]
			}
			if takesText(t, v, g, string(text)) != takesText(t, v, twin, string(text)) {
				t.Fatalf("%s\nthe twin has another verdict on %q", lark, text)
			}
		}
	}
}

func TestALoopOverAWideClassIsReadInRuns(t *testing.T) {
	tokens := [][]byte{[]byte("<stop>")}
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b)})
	}
	for i := range uint64(3000) {
		tokens = append(tokens, fmt.Appendf(nil, " %x", (i+1)*0x9e3779b97f4a7c15))
	}
	v, err := vocab.New(tokens, nil, []int32{0})
	if err != nil {
		t.Fatal(err)
	}
	work := func(content string) int {
		lark := `start: NAME NAME "\"" ` + content + ` "\""` + larkWords + `%ignore " "`
		m := mustCompile(t, NewCompiler(v, 0), Spec{Kind: Lark, Text: lark}).Start()
		for _, b := range `a b "c` {
			if m, err = m.Advance(1 + b); err != nil {
				t.Fatal(err)
			}
		}
		var meter Meter
		meter.Reset(CallWork)
		maskOf(t, m.Metered(&meter))
		return meter.Spent()
	}
	if run, single := work(`/[^"]/*`), work(`/[^"]/* /[^"]/`); run > single/4 {
		t.Errorf("a mask takes %d units, and %d where each character must be read by itself", run, single)
	}
}

func TestALexerDoesNotSlowTheAmbiguityBesideIt(t *testing.T) {
	tokens := [][]byte{[]byte("<stop>"), []byte(strings.Repeat("*", 80))}
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b)})
	}
	v, err := vocab.New(tokens, nil, []int32{0})
	if err != nil {
		t.Fatal(err)
	}
	tag := fmt.Sprintf(`{"type": "structural_tag", "format": {"type": "or", "elements": [
		{"type": "grammar", "syntax": "lark", "grammar": %q}, {"type": "grammar", "grammar": %q}]}}`,
		`start: "move" INT INT`+larkWords+`%ignore " "`, `root ::= ([^*]+ | "**" root "**" | "*" root "*")+`)
	var meter Meter
	m := mustCompile(t, NewCompiler(v, 0), Spec{Kind: StructuralTag, Text: tag}).Start().Metered(&meter)
	for _, b := range "a **b** *c* d" {
		meter.Reset(StepWork)
		maskOf(t, m)
		if m, err = m.Advance(2 + b); err != nil {
			t.Fatal(err)
		}
	}
}

// overlappingGrammar returns a random Lark grammar whose terminals run into each other.
func overlappingGrammar(random *rand.Rand) string {
	terminals := []string{
		`"a"`, `"b"`, `"ab"`, `"aa"`, `"1"`, `"a1"`, `"("`, `")"`, `" b"`, `/a+/`, `/[ab]+/`, `/[ab]*/`, `/1+/`, `/[ab][ab1]*/`,
		`/a+b?/`, `/(ab)+/`, `/a{1,3}/`, `/a+|b/`, `/\(.*?\)/`, `/[^(]+/`, "HIGH", "LOW", "lazy", `%json {"enum": [1, 11]}`, "<[1]>",
	}
	var piece func(depth int) string
	piece = func(depth int) string {
		switch random.IntN(4 + 5*min(depth, 1)) {
		case 0, 1, 2:
			return terminals[random.IntN(len(terminals))]
		case 3:
			return fmt.Sprint("r", random.IntN(3))
		case 4:
			return "(" + piece(depth-1) + ")" + []string{"*", "+", "?", "~2"}[random.IntN(4)]
		case 5, 6:
			return "(" + piece(depth-1) + " | " + piece(depth-1) + ")"
		}
		return piece(depth-1) + " " + piece(depth-1)
	}
	ignored := []string{"", "", `%ignore " "`, "%ignore / +/\n%ignore /\\(1*\\)/", "%ignore \" \"\n%llguidance {\"ignore_once\": true}"}
	return fmt.Sprintf("start: r0 r1\nr0: %s\nr1: %s\nr2: %s\nHIGH.2: /ab?/\nLOW.-1: /[ab1]+/\nlazy[lazy]: /[ab ]*/ \"b\"\n%s",
		piece(3), piece(3), piece(2), ignored[random.IntN(len(ignored))])
}

// TestOverlappingTerminals walks random grammars at random. Each mask must have just the tokens that Advance takes, and
// each state an ending, which a token budget finds and keeps to.
func TestOverlappingTerminals(t *testing.T) {
	tokens := [][]byte{[]byte("<stop>"), []byte("!")}
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b)})
	}
	for shorter := []string{""}; len(shorter[0]) < 3; shorter = shorter[1:] {
		for _, c := range "ab1() " {
			shorter = append(shorter, shorter[0]+string(c))
			if shorter[0] != "" {
				tokens = append(tokens, []byte(shorter[0]+string(c)))
			}
		}
	}
	v, err := vocab.New(tokens, []int32{1}, []int32{0})
	if err != nil {
		t.Fatal(err)
	}
	compiler := NewCompiler(v, 0)
	seeds := uint64(byLength(100, 1500))
	var compiled, bounded uint64
	for seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		lark := overlappingGrammar(random)
		var options Options
		if seed%8 == 0 {
			options.Think = Think{Start: "((", End: "))"}
		}
		g, err := compileLark(compiler, lark, options)
		if e, ok := errors.AsType[*Error](err); ok && (e.Cause == Unsatisfiable || e.Cause == Unsupported) {
			continue
		}
		if err == nil {
			compiled++
			err = walkAndFinish(v, g.Start(), random)
		}
		if err == nil && seed%4 == 1 && checkCeilings(t, v, Spec{Text: lark}, g, random) {
			bounded++
		}
		if err != nil {
			t.Errorf("seed %d: %v\n%s", seed, err, lark)
		}
	}
	if compiled < seeds/2 || bounded < seeds/20 {
		t.Errorf("of %d grammars, only %d compile, and %d show a ceiling", seeds, compiled, bounded)
	}
}

// walkAndFinish takes some random tokens freely, and then more under a budget with little to spare.
func walkAndFinish(v *vocab.Vocabulary, m Matcher, random *rand.Rand) error {
	const free, spare = 6, 3
	text, left := "", -1
	for step := 0; left != 0; step++ {
		if step == free {
			far, err := m.Within(1000)
			if err != nil {
				return fmt.Errorf("no ending after %q: %w", text, err)
			}
			left = far.Needed() + spare
			if m, err = m.Within(left); err != nil {
				return fmt.Errorf("after %q: %w", text, err)
			}
		}
		allowed, err := m.Mask()
		if err != nil || allowed.Count() == 0 {
			return fmt.Errorf("a dead end after %q: %v", text, err)
		}
		for token := range int32(v.Size()) {
			if _, err := m.Advance(token); (err == nil) != allowed.Has(token) {
				return fmt.Errorf("after %q, the mask is wrong about %q: %v", text, v.Bytes(token), err)
			}
		}
		choices := allowed.AppendTokens(nil)
		token := choices[random.IntN(len(choices))]
		if token == 0 {
			return nil
		}
		text += string(v.Bytes(token))
		m, _ = m.Advance(token)
		left--
	}
	return fmt.Errorf("%q has passed its budget", text)
}

func TestManyAndLongLexemes(t *testing.T) {
	v := testvocab.Small()
	tools := make([]string, 3000)
	for i := range tools {
		tools[i] = fmt.Sprintf(`"tool_%d(" INT ")"`, i)
	}
	for rest, text := range map[string]string{
		"(" + strings.Join(tools, " | ") + ")+": "tool_12(3) tool_2999(4)",
		`/[^;]{1,3000}/ ";"`:                    "some text of many words;",
	} {
		g, err := compileLark(NewCompiler(v, 0), `start: NAME NAME ":" `+rest+larkWords+`%ignore " "`, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if !takesText(t, v, g, "a b:"+text) {
			t.Errorf("%q is not taken", text)
		}
	}
}
