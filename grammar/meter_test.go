package grammar

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"logitgate/internal/invariants"
	"logitgate/internal/testkit/testvocab"
)

func joined(n int, separator string, part func(i int) string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = part(i)
	}
	return strings.Join(parts, separator)
}

// countingPattern returns one of many patterns, each of which has new states all along a text.
func countingPattern(i int) string {
	return fmt.Sprintf(`([^%s]*[%[1]s]){%d}`, []byte{'a' + byte(i%26), 'A' + byte(i/26%26)}, 60+i/676)
}

func countingPatterns(n int) Spec {
	branch := func(i int) string { return `{"type": "string", "pattern": "^` + countingPattern(i) + `.*$"}` }
	return Spec{Kind: JSONSchema, Text: `{"anyOf": [` + joined(n, ",", branch) + `]}`}
}

var bracketedText = Spec{Kind: GBNF, Text: "root ::= text (root root)? | text? \"[\" root \"]\"\ntext ::= [^\\[\\]]+"}

// take computes the mask and advances, for each byte's token.
func take(m Matcher, text string) (_ Matcher, err error) {
	for _, b := range []byte(text) {
		if _, err := m.Mask(); err != nil {
			return m, err
		}
		m, err = m.Advance(int32(b))
		if err != nil {
			return m, err
		}
	}
	return m, nil
}

// retry calls try with a limit that grows slowly, so that the meter runs out at many points of the work.
func retry(t *testing.T, meter *Meter, try func() error) (failures int) {
	t.Helper()
	for limit := 0; ; limit += 1 + limit/4 {
		meter.Reset(limit)
		err := try()
		if err == nil {
			return failures
		}
		if !errors.Is(err, ErrWorkBudget) || meter.Err() == nil {
			t.Fatalf("a limit of %d gives %v, and the meter %v", limit, err, meter.Err())
		}
		failures++
	}
}

func TestASpentMeterLeavesNoWrongMask(t *testing.T) {
	v := testvocab.Small()
	free, metered := NewCompiler(v, 0), NewCompiler(v, 0)
	failures := 0
	for i, spec := range append(budgetSpecs(), countingPatterns(5), bracketedText) {
		var meter Meter
		want, got := mustCompile(t, free, spec).Start(), mustCompile(t, metered, spec).Start().Metered(&meter)
		for pick := wander(v, rand.New(rand.NewPCG(uint64(i), 1)), 16, spec.Text); !want.Finished(); {
			failures += retry(t, &meter, func() error {
				allowed, err := got.Mask()
				if err == nil && allowed.ID() != maskOf(t, want).ID() {
					t.Fatalf("%s: %d tokens are allowed, not %d", spec.Text, allowed.Count(), maskOf(t, want).Count())
				}
				return err
			})
			token := pick(maskOf(t, want))
			if token < 0 {
				break
			}
			want, _ = want.Advance(token)
			failures += retry(t, &meter, func() (err error) {
				got, err = got.Advance(token)
				return err
			})
		}
	}
	if failures < 1000 {
		t.Errorf("the meter ran out only %d times", failures)
	}
}

func TestTheSameMeterGetsFurtherEachTime(t *testing.T) {
	for _, spec := range []Spec{countingPatterns(40), {Kind: Regex, Text: joined(40, "|", countingPattern)}} {
		var meter Meter
		start := func() Matcher {
			return mustCompile(t, NewCompiler(testvocab.Small(), 0), spec).Start().Metered(&meter)
		}
		const text = `"the fox`
		meter.Reset(100 * StepWork)
		if _, err := take(start(), text); err != nil {
			t.Fatal(err)
		}
		// With a tenth of that at a time, little may be done twice.
		limit, m, tries := meter.Spent()/10, start(), 0
		for err := ErrWorkBudget; err != nil && tries <= 20; tries++ {
			meter.Reset(limit)
			_, err = take(m, text)
		}
		if tries < 10 || tries > 20 {
			t.Errorf("%.40s took %d tries", spec.Text, tries)
		}
	}
}

// Allocation follows time closely, and is the same on a busy machine. So work that no meter counts shows in it.
func TestAMeterBoundsWhatCostlyStepsAllocate(t *testing.T) {
	const limit, bytesPerUnit = StepWork / 4, 32
	ambiguous := joined(200, "\n", func(i int) string { return fmt.Sprintf("r%d ::= root r%[1]d root | root root | [a-z]", i) })
	ambiguous += "\nroot ::= " + joined(200, "|", func(i int) string { return fmt.Sprint("r", i) })
	prose := strings.Repeat("the quick brown fox jumps over a lazy dog ", 50)
	for _, c := range []struct {
		spec Spec
		text string
	}{
		{countingPatterns(40), `"` + prose},
		{countingPatterns(1000), `"` + prose},
		{Spec{Kind: Regex, Text: joined(100, "|", countingPattern)}, prose},
		{Spec{Kind: JSONSchema, Text: `{"type": "integer", "multipleOf": ` + strings.Repeat("7", 2000) + `}`}, "7777777"},
		{Spec{Kind: GBNF, Text: ambiguous}, "abcdefgh"},
		{Spec{Kind: GBNF, Text: "root ::= x{5000}\nx ::= (\"(\" x \")\")?"}, "()()"},
		{bracketedText, prose},
	} {
		var meter Meter
		meter.Reset(limit)
		m := mustCompile(t, NewCompiler(testvocab.Small(), 0), c.spec).Start().Metered(&meter)
		var err error
		bytes := allocated(func() { _, err = take(m, c.text) })
		if !errors.Is(err, ErrWorkBudget) || bytes > limit*bytesPerUnit && !invariants.Enabled {
			t.Errorf("%.50q: %v after %d units and %d bytes", c.spec.Text, err, meter.Spent(), bytes)
		}
	}
}

func TestAWarmStepIsCheapAndAllocatesNothing(t *testing.T) {
	for _, spec := range []Spec{{Kind: JSONSchema, Text: `{"type": "string"}`}, {Kind: Regex, Text: `"[a-z]+"`}} {
		var meter Meter
		start := mustCompile(t, NewCompiler(testvocab.Small(), 0), spec).Start()
		for _, m := range []Matcher{start, start.Metered(&meter)} {
			allocations := testing.AllocsPerRun(10, func() {
				meter.Reset(StepWork)
				if _, err := take(m, `"abc`); err != nil {
					t.Fatal(err)
				}
			})
			if allocations > 0 && !invariants.Enabled || meter.Spent() > 200 {
				t.Errorf("%s: %v allocations and %d units", spec.Text, allocations, meter.Spent())
			}
		}
	}
}

func TestForcedTextLeavesHalfOfTheMeter(t *testing.T) {
	long := strings.Repeat("ab", 400)
	for _, spec := range []Spec{{Kind: JSONSchema, Text: `{"const": "` + long + `"}`}, {Kind: Regex, Text: `"` + long + `"`}} {
		const limit = 200_000
		var meter Meter
		meter.Reset(limit)
		m, _ := spell(t, mustCompile(t, NewCompiler(testvocab.Small(), 0), spec).Start(), `"`)
		text, _, err := m.Metered(&meter).Forced()
		if err != nil || len(text) == 0 || len(text) >= len(long) || !strings.HasPrefix(long, string(text)) || meter.Spent() != limit/2 {
			t.Errorf("got %q and %v, for %d units", text, err, meter.Spent())
		}
	}
}

func TestAPositionFailsRatherThanMisreadsOnASpentMeter(t *testing.T) {
	g := mustCompile(t, NewCompiler(testvocab.Small(), 0), Spec{Kind: JSONSchema, Text: `{}`})
	var meter Meter
	retry(t, &meter, func() error {
		var role JSONRole
		_, err := g.Start().Metered(&meter).JSONPosition().Advance('[', func(b JSONByte) { role = b.Role })
		if err == nil && role != ContainerStart {
			t.Errorf("the bracket has the role %d", role)
		}
		return err
	})
}

func TestNoStepSortsALongList(t *testing.T) {
	keys := `{"type": "object", "properties": {` + list(60_000, `"k%d": true`) + `}}`
	for _, c := range []struct{ schema, text string }{
		{keys, `{"k59999": 1, "k7": 2}`},
		{`{"anyOf": [` + keys + `, {"type": "object", "properties": {"z": true}}]}`, `{"k59999": 1, "k7": 2}`},
		{`{"enum": [` + list(130_000, `%d`) + `]}`, `129999`},
		{`{"type": "array", "uniqueItems": true, "items": {"enum": [` + list(130_000, `%d`) + `]}}`, `[129999, 7]`},
	} {
		var meter Meter
		m := mustCompile(t, NewCompiler(testvocab.Small(), 0), Spec{Kind: JSONSchema, Text: c.schema}).Start().Metered(&meter)
		for i := range len(c.text) {
			meter.Reset(StepWork)
			next, err := take(m, c.text[i:i+1])
			if err != nil {
				t.Fatalf("%.50s, after %q: %v", c.schema, c.text[:i], err)
			}
			m = next
		}
	}
}

func TestARetiredPositionCountsAgainstTheMemos(t *testing.T) {
	c := NewCompiler(testvocab.Small(), 0)
	start := mustCompile(t, c, Spec{Kind: GBNF, Text: `root ::= ("[" root "]")?`}).Start()
	for _, depth := range []int{10, 10_000} {
		m := advanceBy(t, start, strings.Repeat("[", depth))
		before, _ := c.shared.Memos.Usage()
		m.Retire()
		after, _ := c.shared.Memos.Usage()
		if want := m.Bytes() * int64(depth/10_000); after-before != want {
			t.Errorf("at a depth of %d, the memos grew by %d bytes, not %d", depth, after-before, want)
		}
	}
}
