package eval

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A table is what both forms of a report show of a section.
type table struct {
	Heads []string
	Lines []line
}

type line struct {
	Label string
	Best  bool
	Cells []cell
}

type cell struct{ Figure, Interval string }

// Figures leaves out the columns that do not apply to the section.
func (s section) Figures() table {
	t := s.blankTable()
	add := func(head string, figure func(float64) string, interval func(estimate) string, of func(row) estimate) {
		if !slices.ContainsFunc(s.Rows, func(r row) bool { return of(r).N > 0 }) {
			return
		}
		t.Heads = append(t.Heads, head)
		for i, r := range s.Rows {
			var c cell
			if e := of(r); e.N > 0 {
				c = cell{figure(e.Value), interval(e)}
			}
			t.Lines[i].Cells = append(t.Lines[i].Cells, c)
		}
	}
	percent := func(head string, of func(row) estimate) { add(head+", %", percentage, percentages, of) }
	percent("Valid", func(r row) estimate { return r.Valid })
	percent("Accuracy", func(r row) estimate { return r.Accuracy })
	add("Change, points", printed("%+.0f"), between("%+.0f to %+.0f"), func(r row) estimate { return r.Change })
	percent("Valid but wrong", func(r row) estimate { return r.ValidButWrong })
	percent("Right but invalid", func(r row) estimate { return r.RightButInvalid })
	percent("Invented keys", func(r row) estimate { return r.Invented })
	percent("Tool calls", func(r row) estimate { return r.Calls })
	percent("Cut off", func(r row) estimate { return r.CutOff })
	add("Tokens", printed("%.0f"), between("%.0f–%.0f"), func(r row) estimate { return r.Tokens })
	add("Seconds", printed("%.2f"), between("%.2f–%.2f"), func(r row) estimate { return r.Seconds })
	return t
}

func printed(format string) func(float64) string {
	return func(x float64) string { return fmt.Sprintf(format, x) }
}

func between(format string) func(estimate) string {
	return func(e estimate) string { return fmt.Sprintf(format, e.Low, e.High) }
}

// percentages never rounds an interval to 0–0 or 100–100, which would claim certainty.
func percentages(e estimate) string {
	return fmt.Sprintf("%.0f–%.0f", min(e.Low, 99), max(e.High, 1))
}

// percentage keeps 0 and 100 for none and all: one invalid reply in a thousand must show.
func percentage(x float64) string {
	const slack = 1e-9 // for rounding errors
	switch {
	case x > slack && x <= 0.5:
		return "<1"
	case x >= 99.5 && x < 100-slack:
		return ">99"
	}
	return fmt.Sprintf("%.0f", x)
}

// Suppressed returns nil unless the section has both tools and a schema.
func (s section) Suppressed() *table {
	if s.Rows[0].grades[0].setup != both {
		return nil
	}
	t := s.blankTable()
	for _, kind := range suppressions {
		head := kind.Name
		if kind.Heuristic {
			head += " (heuristic)"
		}
		t.Heads = append(t.Heads, head)
	}
	for i, r := range s.Rows {
		for _, n := range r.Suppressed() {
			t.Lines[i].Cells = append(t.Lines[i].Cells, cell{Figure: strconv.Itoa(n)})
		}
	}
	return &t
}

func (s section) blankTable() (t table) {
	for _, r := range s.Rows {
		t.Lines = append(t.Lines, line{Label: r.Label, Best: r.Best})
	}
	return t
}

// Text returns the report as Markdown whose columns line up in a terminal.
func (r *Report) Text() string {
	parts := []string{printable(r.About)}
	for _, s := range r.Sections {
		parts = append(parts, printable(s.Title), s.Figures().markdown())
		if t := s.Suppressed(); t != nil {
			parts = append(parts, "Calls that the schema suppressed", t.markdown())
		}
		if s.Verdict != "" {
			parts = append(parts, printable(s.Verdict))
		}
	}
	if len(r.Sections) > 1 && r.Verdict != "" {
		parts = append(parts, "Over all prompts, as they are written. "+printable(r.Verdict))
	}
	if r.Gaps != "" {
		parts = append(parts, printable(r.Gaps))
	}
	return strings.Join(parts, "\n\n") + "\n"
}

func (t table) markdown() string {
	grid := [][]string{append([]string{""}, t.Heads...)}
	for _, l := range t.Lines {
		texts := []string{strings.ReplaceAll(printable(l.Label), "|", `\|`)}
		for _, c := range l.Cells {
			if c.Interval != "" {
				c.Figure += " (" + c.Interval + ")"
			}
			texts = append(texts, c.Figure)
		}
		grid = append(grid, texts)
	}
	lines, rule := make([]string, len(grid)), ""
	for column := range grid[0] {
		width := 1
		for _, texts := range grid {
			width = max(width, utf8.RuneCountInString(texts[column]))
		}
		format, end := "| %*s ", ":"
		if column == 0 {
			format = "| %-*s "
			end = "-"
		}
		rule += "|" + strings.Repeat("-", width+1) + end
		for i, texts := range grid {
			lines[i] += fmt.Sprintf(format, width, texts[column])
		}
	}
	return strings.Join(slices.Insert(lines, 1, rule), "|\n") + "|"
}

// printable keeps a name or a backend's message from steering a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}
