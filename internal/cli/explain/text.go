package explain

import (
	"fmt"
	"io"
	"strings"

	pb "logitgate/proto/logitgate/v1"
)

const (
	// These are a terminal's codes for styles of text.
	bold, faint, alarm = "1", "2", "1;31"
	barWidth           = 20
	// gutter begins each line of the output, so that none of them can pass for a line of ours.
	gutter = "  │ "
)

// shades are backgrounds among a terminal's 256 colours, from little mass to much.
var shades = map[string][]int{ofValue: {224, 217, 210, 203}, ofStructure: {195, 153, 117, 75}}

// WriteText writes receipts for a terminal.
func WriteText(w io.Writer, receipts []*pb.Receipt, colour bool) error {
	views, err := newViews(receipts)
	if err != nil {
		return err
	}
	t := &terminal{colour: colour}
	for i, v := range views {
		if i > 0 {
			t.linef("")
		}
		t.receipt(v)
	}
	_, err = io.WriteString(w, t.String())
	return err
}

// A terminal gathers the text of some views.
type terminal struct {
	strings.Builder
	colour bool
}

func (t *terminal) linef(format string, args ...any) { fmt.Fprintf(&t.Builder, format+"\n", args...) }

func (t *terminal) paint(style, text string) string {
	if !t.colour || style == "" || text == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (t *terminal) receipt(v view) {
	t.linef("%s: %s", t.paint(bold, v.Title), v.Summary)
	for _, warning := range v.Warnings {
		t.linef("%s", t.paint(alarm, warning))
	}
	t.WriteString("\n" + gutter)
	for _, s := range v.Spans {
		for i, line := range s.Lines {
			if i > 0 {
				t.WriteString("\n" + gutter)
			}
			t.WriteString(t.paint(styleOf(s), line))
		}
	}
	t.linef("")
	if v.Measured {
		t.linef("\n%s", t.paint(bold, "Removed in all"))
		t.removal(v.Values)
		t.removal(v.Structure)
	}
	for _, f := range v.Fields {
		t.field(f)
	}
	if v.Unlisted != "" {
		t.linef("\n%s", t.paint(faint, v.Unlisted))
	}
}

func styleOf(s span) string {
	if r := s.Shade(); r.Notable() {
		scale := shades[r.Kind]
		step := min(int(r.Mass*share(len(scale))), len(scale)-1)
		return fmt.Sprintf("38;5;16;48;5;%d", scale[step]) // black on that background
	}
	if s.Unmeasured {
		return faint
	}
	return ""
}

func (t *terminal) field(f field) {
	heading := t.paint(bold, f.Path)
	if f.Text != "" {
		heading += " = " + f.Text
	}
	if f.Flagged {
		heading += "  " + t.paint(alarm, "FLAGGED")
	}
	t.linef("\n%s", heading)
	for _, r := range f.Removals {
		t.removal(r)
	}
	if f.Enum == nil {
		return
	}
	t.linef("  %-9s %s", "enum", f.Enum.Members)
	for _, s := range f.Enum.Splits {
		t.linef("  at ‹%s›, the %v left to the members was shared so:", s.Token, s.Mass)
		for _, b := range s.Branches {
			label := ""
			if b.Taken {
				label = "  taken"
			}
			t.row(label, "", b.Mass, b.Members)
		}
	}
}

func (t *terminal) removal(r removal) {
	note := ""
	if r.Blocked != "" {
		note = fmt.Sprintf("blocked ‹%s› %v", r.Blocked, r.BlockedMass)
	}
	t.row(r.Kind, r.Kind, r.Mass, note)
}

func (t *terminal) row(label, kind string, mass share, note string) {
	style := ""
	if scale, ok := shades[kind]; ok {
		style = fmt.Sprintf("38;5;%d", scale[len(scale)-1])
	}
	filled := int(mass*barWidth + 0.5)
	bar := t.paint(style, strings.Repeat("█", filled)) + t.paint(faint, strings.Repeat("·", barWidth-filled))
	t.linef("%s", strings.TrimRight(fmt.Sprintf("  %-9s %s %6v  %s", label, bar, mass, note), " "))
}
