package eval

import (
	"fmt"
	"slices"
	"strings"

	"logitgate/internal/cli/display"
)

// A Report sums up a run. Its figures are of the prompts that have all their replies, so that every row is of the
// same prompts, and a backend's fault never counts against a model.
type Report struct {
	About    string
	Verdict  string // on all the prompts as they are written
	Gaps     string // what is missing and why; empty if the run is complete
	Sections []section
}

// A section is one table: a group of prompts in one set-up.
type section struct {
	Title   string
	Rows    []row
	Verdict string // empty if the set-up allows nothing that is expected
}

// A row is one contender's grades, in the order of the prompts.
type row struct {
	Label  string
	Best   bool
	grades []grade

	Valid, Accuracy, Change, ValidButWrong, RightButInvalid, Invented, Calls, CutOff, Tokens, Seconds estimate
}

func (plan *Plan) report(trials []*trial) *Report {
	type sectionKey struct {
		group string
		setup setup
	}
	var (
		keys      []sectionKey
		grades    = map[sectionKey][]grade{}
		asWritten []grade                                // of the set-ups that have all of a prompt's constraints
		alone     = make([]*reply, len(plan.Contenders)) // to the current prompt with its tools alone, which comes first
	)
	refusals := plan.countRefusals(trials)
	finished, gaps := plan.finished(trials)
	for _, t := range finished {
		g := gradeOf(t, plan.Contenders[t.contender].Mode)
		at := sectionKey{t.group, t.setup}
		switch t.setup {
		case toolsAlone:
			alone[t.contender] = t.reply
		case both:
			g.suppressed = suppressionOf(g, alone[t.contender])
		}
		if grades[at] == nil {
			keys = append(keys, at)
		}
		grades[at] = append(grades[at], g)
		if t.setup == both || len(t.setups()) == 1 {
			asWritten = append(asWritten, g)
		}
	}
	report := &Report{About: plan.about() + refusals, Gaps: gaps, Verdict: plan.verdict(plan.rows(asWritten))}
	for _, at := range keys {
		rows := plan.rows(grades[at])
		title := fmt.Sprintf("%s, %s", at.setup, display.Count(len(rows[0].grades), "prompt"))
		if at.group != "" {
			title = at.group + ": " + title
		} else {
			title = strings.ToUpper(title[:1]) + title[1:]
		}
		report.Sections = append(report.Sections, section{title, rows, plan.verdict(rows)})
	}
	return report
}

// finished returns the trials of the prompts that lack no reply, and says what became of the others.
func (plan *Plan) finished(trials []*trial) (finished []*trial, gaps string) {
	unfinished := map[*Prompt]bool{}
	var failed []*trial
	for _, t := range trials {
		if t.reply == nil {
			unfinished[t.Prompt] = true
		}
		if t.err != nil {
			failed = append(failed, t)
		}
	}
	if len(unfinished) > 0 {
		gaps = fmt.Sprintf("Incomplete: %d of %s lack a reply, and are left out.",
			len(unfinished), display.Count(len(plan.Prompts), "prompt"))
	}
	if failed != nil {
		t := failed[0]
		gaps += fmt.Sprintf(" %s failed. The first was %s (%s, %s): %s",
			display.Count(len(failed), "request"), t.id, plan.label(t.contender), t.setup, describe(t.err))
	}
	return slices.DeleteFunc(trials, func(t *trial) bool { return unfinished[t.Prompt] }), gaps
}

func (plan *Plan) about() string {
	var models []string
	for _, c := range plan.Contenders {
		if !slices.Contains(models, c.Model) {
			models = append(models, c.Model)
		}
	}
	return fmt.Sprintf("%s, at temperature %v with at most %d tokens a pass. Intervals are of 95%%.",
		list(models), plan.Temperature, plan.MaxTokens)
}

// rows sums up grades by contender.
func (plan *Plan) rows(grades []grade) []row {
	if grades == nil {
		return nil
	}
	rows := make([]row, len(plan.Contenders))
	for _, g := range grades {
		rows[g.contender].grades = append(rows[g.contender].grades, g)
	}
	for i := range rows {
		r := &rows[i]
		r.Label = plan.label(i)
		r.measure()
		if i > 0 {
			gained, lost := r.against(rows[0], grade.accurate)
			r.Change = difference(gained, lost, r.Accuracy.N)
		}
	}
	return rows
}

func (r *row) measure() {
	graded := slices.DeleteFunc(slices.Clone(r.grades), func(g grade) bool { return !g.graded })
	of := func(grades []grade, holds func(grade) bool) estimate { return share(tally(grades, holds), len(grades)) }
	r.Valid = of(r.grades, grade.valid)
	r.Accuracy = of(graded, grade.accurate)
	r.ValidButWrong = of(graded, func(g grade) bool { return g.valid() && !g.right })
	r.RightButInvalid = of(graded, func(g grade) bool { return !g.valid() && g.right })
	r.Invented = of(r.grades, func(g grade) bool { return g.invented })
	r.CutOff = of(r.grades, func(g grade) bool { return g.reply.CutOff })
	if r.grades[0].setup != schemaAlone {
		r.Calls = of(r.grades, func(g grade) bool { return g.reply.Calls != nil })
	}
	var tokens, seconds []float64
	for _, g := range r.grades {
		if g.refusal == "" { // which costs nothing, and must not make a row look quick
			tokens = append(tokens, float64(g.reply.Tokens))
			seconds = append(seconds, g.reply.Seconds)
		}
	}
	if seconds == nil {
		return
	}
	r.Seconds = median(seconds)
	if slices.Max(tokens) > 0 { // some backends count none
		r.Tokens = mean(tokens)
	}
}

func tally(grades []grade, holds func(grade) bool) (n int) {
	for _, g := range grades {
		if holds(g) {
			n++
		}
	}
	return n
}

// against counts the prompts on which only this row's reply is good, and those on which only the other's is.
func (r row) against(other row, good func(grade) bool) (gained, lost int) {
	for i, g := range r.grades {
		if theirs := good(other.grades[i]); good(g) && !theirs {
			gained++
		} else if !good(g) && theirs {
			lost++
		}
	}
	return gained, lost
}

// Suppressed counts the lost calls of each kind, in the order of suppressions.
func (r row) Suppressed() (counts []int) {
	for _, kind := range suppressions {
		counts = append(counts, tally(r.grades, func(g grade) bool { return g.suppressed == kind }))
	}
	return counts
}

// list returns "a, b and c".
func list(names []string) string {
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}
