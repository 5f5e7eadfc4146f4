package eval

import (
	"cmp"
	_ "embed" // for the page
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"logitgate/internal/rules/validate"
)

// A page shows this many of a row's misses, and this many bytes of each text. The journal has the rest.
const maxMisses, maxShown = 20, 1500

var (
	//go:embed page.html
	pageText string
	page     = template.Must(template.New("page").Funcs(template.FuncMap{
		"percent": printed("%.2f%%"),
	}).Parse(pageText))
)

// HTML writes the report as one page, which has no script and loads nothing.
func (r *Report) HTML(w io.Writer) error { return page.Execute(w, r) }

// A plot has a bar for each row. Its lengths are percentages of its width.
type plot struct {
	Title string
	Bars  []bar
}

type bar struct {
	Label, Figure string
	Parts         []part
	Low, High     float64 // the ends of the first part's interval
}

// A part is a stretch of a bar, which its CSS class colours.
type part struct {
	Class        string
	Start, Width float64
}

// Plots shows what became of the replies, and what they cost.
func (s section) Plots() []plot {
	plots := []plot{s.outcomes()}
	if s.Rows[0].Tokens.N > 0 {
		plots = append(plots, s.cost("Tokens, mean", "%.0f", func(r row) estimate { return r.Tokens }))
	}
	return append(plots, s.cost("Seconds, median", "%.2f", func(r row) estimate { return r.Seconds }))
}

// outcomes splits each bar by grade, or only into valid and invalid where nothing is expected.
func (s section) outcomes() (p plot) {
	for _, r := range s.Rows {
		lead, parts := r.Valid, []part{{"cost", 0, r.Valid.Value}}
		p.Title = "Valid"
		if r.Accuracy.N > 0 {
			right, wrong := r.Accuracy.Value, r.ValidButWrong.Value
			p.Title = "Accuracy"
			lead = r.Accuracy
			parts = []part{{"right", 0, right}, {"wrong", right, wrong}, {"nearly", right + wrong, r.RightButInvalid.Value}}
		}
		last := parts[len(parts)-1]
		parts = append(parts, part{"invalid", last.Start + last.Width, max(0, 100-last.Start-last.Width)})
		p.Bars = append(p.Bars, bar{r.Label, percentage(lead.Value) + "%", parts, lead.Low, lead.High})
	}
	return p
}

func (s section) cost(title, format string, of func(row) estimate) plot {
	p := plot{Title: title}
	longest := 1e-9 // never 0, since it divides
	for _, r := range s.Rows {
		longest = max(longest, of(r).High)
	}
	for _, r := range s.Rows {
		e, scale := of(r), 100/longest
		p.Bars = append(p.Bars, bar{
			Label: r.Label, Figure: fmt.Sprintf(format, e.Value),
			Parts: []part{{"cost", 0, e.Value * scale}}, Low: e.Low * scale, High: e.High * scale,
		})
	}
	return p
}

// misses are a row's replies that are not valid or not right.
type misses struct {
	Total int
	Shown []miss
}

type miss struct{ ID, Why, Class, Asked, Expected, Got string }

func (r row) Misses() (all misses) {
	for _, g := range r.grades {
		if g.valid() && (g.right || !g.graded) {
			continue
		}
		all.Total++
		if all.Total <= maxMisses {
			all.Shown = append(all.Shown, missOf(g))
		}
	}
	return all
}

func missOf(g grade) miss {
	m := miss{ID: g.id, Why: "Valid but wrong", Class: "wrong"}
	if !g.valid() {
		m.Why = "Invalid: " + g.problem
		m.Class = "invalid"
		if g.right {
			m.Why = "Right but invalid: " + g.problem
			m.Class = "nearly"
		}
	}
	if g.reply.CutOff {
		m.Why = "Cut off. " + m.Why
	}
	if g.suppressed != nil {
		m.Why = g.suppressed.Name + ". " + m.Why
	}
	last := g.messages.Items[len(g.messages.Items)-1]
	m.Asked = cmp.Or(last.At("content").AsString(), last.Compact())
	if g.graded {
		m.Expected = cmp.Or(g.answer, g.calls).Compact()
	}
	got := []string{g.reply.Text}
	for _, c := range g.reply.Calls {
		got = append(got, c.Name+"("+c.Arguments+")")
	}
	m.Got = strings.Join(slices.DeleteFunc(got, func(text string) bool { return text == "" }), "\n")
	for _, text := range []*string{&m.Why, &m.Asked, &m.Expected, &m.Got} {
		*text = validate.Shorten(*text, maxShown)
	}
	return m
}
