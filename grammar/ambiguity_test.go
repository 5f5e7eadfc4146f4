package grammar

import (
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

// An ambiguity is an ambiguous or right-recursive grammar, and how to write long outputs for it.
type ambiguity struct {
	name string
	spec Spec
	writing
}

// A writing is words with joints between them, and pairs of brackets around some stretches.
type writing struct {
	words, joints []string
	pairs         [][2]string
}

// stretch returns so many words or bracketed stretches, which nest up to a depth.
func (w writing) stretch(random *rand.Rand, length, depth int) string {
	var text strings.Builder
	for i := range length {
		if i > 0 {
			text.WriteString(w.joints[random.IntN(len(w.joints))])
		}
		if depth == 0 || random.IntN(8) > 0 {
			text.WriteString(w.words[random.IntN(len(w.words))])
			continue
		}
		pair := w.pairs[random.IntN(len(w.pairs))]
		text.WriteString(pair[0] + w.stretch(random, 1+random.IntN(5), depth-1) + pair[1])
	}
	return text.String()
}

func ambiguities() []ambiguity {
	words := strings.Fields("the kettle arrived late and its box was open so we sent it back yesterday")
	prose := func(pairs ...[2]string) writing { return writing{words, []string{" "}, pairs} }
	round := [2]string{"(", ")"}
	notes, lists := prose([2]string{"[", "]"}), prose(round)
	stars := prose([2]string{"*", "*"}, [2]string{"**", "**"})
	marks := prose([2]string{"*", "*"}, [2]string{"**", "**"}, [2]string{"_", "_"}, [2]string{"__", "__"}, [2]string{"~~", "~~"})
	sums := writing{[]string{"1", "25", "3.5", "700"}, []string{" + ", " - ", " * ", " / "}, [][2]string{round}}
	commands := writing{words, []string{" ", " ", " ", " | ", "; "}, [][2]string{{"$(", ")"}}}
	gbnf := func(rules ...string) Spec { return Spec{Kind: GBNF, Text: strings.Join(rules, "\n")} }
	lark := func(rules ...string) Spec { return Spec{Kind: Lark, Text: strings.Join(rules, "\n")} }
	const text, number = `text ::= [^\[\]]+`, `number ::= [0-9]{1,6} ("." [0-9]+)?`
	return []ambiguity{
		{"runs", gbnf(`root ::= (text | "[" root "]")+`, text), notes},
		{"runs in rules", gbnf(`root ::= part*`, `part ::= text | note`, `note ::= "[" part+ "]"`, text), notes},
		{"characters", gbnf(`root ::= ([^\[\]] | "[" root "]")*`), notes},
		{"kinds of run", gbnf(`root ::= ([a-zA-Z]+ | [0-9]+ | [ \n]+ | [.,!?] | "[" root "]")+`), notes},
		{"runs to the right", gbnf(`root ::= text root | "[" root "]" root | ""`, text), notes},
		{"runs to the left", gbnf(`root ::= root part | part`, `part ::= text | "[" root "]"`, text), notes},
		{"runs through two rules", gbnf(`root ::= part rest`, `rest ::= root | ""`, `part ::= text | "[" root "]"`, text), notes},
		{"brackets in text", gbnf(`root ::= ([^\n]+ | "[" root "]")+`), notes},
		{"doubling", gbnf(`root ::= root root | "[" root "]" | text`, text), notes},
		{"lisp", gbnf(`root ::= form+`, `form ::= (atom | "(" gap form* ")") gap`, `atom ::= [a-z+*<=-]+`, `gap ::= [ \n]*`), lists},
		{"separators", gbnf(`root ::= item (" "? item)*`, `item ::= [a-z]+ | "(" root ")"`), lists},
		{"shell", gbnf(`root ::= command (gap [|;] gap command)*`, `command ::= word (gap word)*`,
			`word ::= (bare | "\"" [^"]* "\"" | "$(" root ")")+`, `bare ::= [a-zA-Z0-9_./-]+`, `gap ::= " "*`), commands},
		{"operators", gbnf(`root ::= root " " [-+*/] " " root | "(" root ")" | number`, number), sums},
		{"operators in rules", gbnf(`root ::= sum | product | "-" root | "(" root ")" | number`,
			`sum ::= root gap [-+] gap root`, `product ::= root gap [*/] gap root`, `gap ::= " "*`, number), sums},
		{"operators in a repeat", gbnf(`root ::= (number | "(" root ")") (" " [-+*/] " " root)*`, number), sums},
		{"operators in Lark", lark(`start: e`, `e: e "+" e | e "-" e | e "*" e | e "/" e | "-" e | "(" e ")" | NUMBER`,
			`%import common.NUMBER`, `%ignore " "`), sums},
		{"runs in Lark", lark(`start: (TEXT | "[" start "]")+`, `TEXT: /[^\[\]]+/`), notes},
		{"right recursion", gbnf(`root ::= item (" " root)?`, `item ::= [a-z]+ | "(" root ")"`), lists},
		{"right recursion and blanks", gbnf(`root ::= item (" " root)? "\n"*`, `item ::= [a-z]+ | "(" root ")"`), lists},
		{"emphasis", gbnf(`root ::= (text | "**" root "**" | "*" root "*")+`, `text ::= [^*]+`), stars},
		{"emphasis in rules", gbnf(`root ::= inline+`, `inline ::= [a-z ,.]+ | bold | italic`,
			`bold ::= "**" inline+ "**"`, `italic ::= "*" inline+ "*"`), stars},
		{"kinds of emphasis", gbnf(`root ::= (text | "**" root "**" | "*" root "*" | "__" root "__" | "_" root "_" | "~~" root "~~")+`,
			`text ::= [^*_~]+`), marks},
	}
}

// A pace is what some tokens took.
type pace struct {
	work, worst int // in all, and in one step
	time        time.Duration
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// paces follows an output of the grammar in a new compiler, and returns the pace of each tenth.
func (s ambiguity) paces(t testing.TB, v *vocab.Vocabulary, length int) (tenths []pace) {
	tokens, err := v.Encode(s.stretch(rand.New(rand.NewPCG(1, 17)), length, 3))
	if err != nil {
		t.Fatal(err)
	}
	var meter Meter
	m := mustCompile(t, NewCompiler(v, 0), s.spec).Start().Metered(&meter)
	for tenth := range 10 {
		var p pace
		began := cpuTime()
		for _, token := range tokens[tenth*length/10:][:length/10] {
			meter.Reset(CallWork)
			if !maskOf(t, m).Has(token) {
				t.Fatalf("%q is masked", v.Bytes(token))
			}
			m, err = m.Advance(token)
			if err != nil {
				t.Fatal(err)
			}
			p.work += meter.Spent()
			p.worst = max(p.worst, meter.Spent())
		}
		p.time = cpuTime() - began
		tenths = append(tenths, p)
	}
	return tenths
}

func TestAmbiguityCostsTheSameAllAlong(t *testing.T) {
	// The first tokens fill the tables, and some states need a few new rows where others need none.
	const length, spare, most = 3000, 200, 50_000
	for _, s := range ambiguities() {
		tenths := s.paces(t, testvocab.Small(), length)
		perToken := func(from int) int {
			return (tenths[from].work + tenths[from+1].work + tenths[from+2].work) / (3 * length / 10)
		}
		if early, late := perToken(1), perToken(7); late > early*3/2+spare || late > most {
			t.Errorf("%s: a token takes %d units early, and %d late", s.name, early, late)
		}
	}
}

func TestMasksOfAmbiguitiesEqualTheOracle(t *testing.T) {
	v := tangledVocabulary(t)
	c := newComparison(v, 0, 256<<10)
	for i, s := range ambiguities() {
		starts, err := c.compile(s.spec)
		if err != nil {
			t.Fatalf("%s: %v", s.name, err)
		}
		random := rand.New(rand.NewPCG(uint64(i), 5))
		for range byLength(1, 6) {
			c.follow(t, s.name, starts, wander(v, random, 20, tangledBytes))
		}
	}
}

func TestRightRecursionDoesNotNest(t *testing.T) {
	spec := Spec{Kind: GBNF, Text: "root ::= item rest\nrest ::= \",\" root | \"\"\nitem ::= \"a\" | \"(\" root \")\""}
	start := mustCompile(t, NewCompiler(testvocab.Small(), 0), spec).Start()
	if m := advanceBy(t, start, strings.Repeat("a,(a,a),", MaxOpenRules/2)); m.Bytes() > 16<<10 {
		t.Errorf("Bytes is %d", m.Bytes())
	}
}

func BenchmarkAmbiguity(b *testing.B) {
	const length = 10_000
	v := testvocab.Corpus(b, "qwen3")
	mustCompile(b, NewCompiler(v, 0), Spec{Kind: Regex, Text: "a"}) // the vocabulary builds its trie on first use
	for _, s := range ambiguities() {
		b.Run(s.name, func(b *testing.B) {
			var tenths []pace
			for b.Loop() {
				tenths = s.paces(b, v, length)
			}
			worst := 0
			for _, p := range tenths {
				worst = max(worst, p.worst)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(tenths[0].time.Microseconds())/(length/10), "first-µs/token")
			b.ReportMetric(float64(tenths[9].time.Microseconds())/(length/10), "last-µs/token")
			b.ReportMetric(float64(tenths[0].work)/(length/10), "first-work/token")
			b.ReportMetric(float64(tenths[9].work)/(length/10), "last-work/token")
			b.ReportMetric(float64(worst), "worst-work")
		})
	}
}
