package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"logitgate/internal/cli/display"
	pb "logitgate/proto/logitgate/v1"
)

const (
	// notable is the least mass that shades a span or lists a field.
	notable = 0.05
	// maxMembers and maxCharacters keep a large enum or a long value from burying the rest.
	maxMembers, maxCharacters = 8, 80
)

// A view is a receipt in the words that the text and the page share. Its strings are harmless.
type view struct {
	Title, Summary    string
	Warnings          []string
	Measured          bool // the sidecar saw some logits
	Values, Structure removal
	Spans             []span
	Fields            []field
	Unlisted          string // how many fields are left out
}

// The kinds of removal. The page has a style for each.
const ofValue, ofStructure = "value", "structure"

// A removal is the mass taken from a value or from structure, with the likeliest blocked token.
type removal struct {
	Kind              string
	Mass, BlockedMass share
	Blocked           string
}

// A span is a stretch of the output, with what was removed while it was written.
type span struct {
	Lines            []string
	Path             string
	Value, Structure removal
	Unmeasured       bool
}

// A field is one value of the output.
type field struct {
	Path, Text string
	Flagged    bool
	Removals   []removal // the notable ones, and what flagged it
	Enum       *enum
}

type enum struct {
	Members string
	Splits  []split
}

// A split is a token at which the members of an enum part.
type split struct {
	Token    string
	Mass     share // of all its branches
	Branches []branch
}

// A branch is the members that go on alike from a split.
type branch struct {
	Members string
	Mass    share // of the split's
	Taken   bool
}

// A share is a probability. It never prints as all or nothing unless it is.
type share float32

func (s share) String() string {
	switch {
	case 0 < s && s < 0.001:
		return "<0.1%"
	case 0.999 < s && s < 1:
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", 100*min(s, 1))
}

func (r removal) Notable() bool { return r.Mass >= notable }

// Shade returns the removal that colours a span. That of a value wins, since structure is mostly harmless.
func (s span) Shade() removal {
	if s.Value.Notable() {
		return s.Value
	}
	return s.Structure
}

var endingWarnings = map[pb.Ending]string{
	pb.Ending_ENDING_CUT_SHORT:    "The output has no stop token, and may be incomplete.",
	pb.Ending_ENDING_FAILED:       "The sequence failed, and its output is not an answer.",
	pb.Ending_ENDING_ABSTAINED:    "A field passed the threshold, and the sequence was ended there.",
	pb.Ending_ENDING_FORCE_CLOSED: "The output is valid only because its token budget closed it.",
}

func newViews(receipts []*pb.Receipt) (views []view, err error) {
	for i, r := range receipts {
		if err := check(r); err != nil {
			return nil, fmt.Errorf("receipt %d: %w", i+1, err)
		}
		v := newView(r)
		if len(receipts) > 1 {
			v.Title += fmt.Sprintf(" (%d of %d)", i+1, len(receipts))
		}
		views = append(views, v)
	}
	return views, nil
}

func newView(r *pb.Receipt) view {
	v := view{
		Title: "Receipt", Summary: summarize(r),
		Measured: r.UnmeasuredTokens < r.Tokens || r.Values != nil || r.Structure != nil,
		Values:   newRemoval(ofValue, r.Values), Structure: newRemoval(ofStructure, r.Structure),
	}
	if r.SchemaName != "" {
		v.Title += " for " + harmless(r.SchemaName)
	}
	if warning, ok := endingWarnings[r.Ending]; ok {
		v.Warnings = append(v.Warnings, warning)
	}
	if r.UnmeasuredTokens > 0 {
		tokens := display.Count(int(r.UnmeasuredTokens), "token")
		v.Warnings = append(v.Warnings, "The sidecar never saw the logits of "+tokens+", which no figure counts.")
	}
	// Only the last span can have no text of its own.
	withheld := len(r.Spans) > 1 && !slices.ContainsFunc(r.Spans, func(s *pb.Span) bool { return s.Text != "" })
	if withheld {
		v.Warnings = append(v.Warnings, "The output's text was left out of this receipt, as the gateway does where it is unchecked.")
	}

	paths := pathsOf(r.Fields)
	if v.Measured {
		v.Fields = notableFields(r, paths, withheld)
		if rest := len(r.Fields) - len(v.Fields); rest > 0 {
			v.Unlisted = fmt.Sprintf("Not listed: %s with under %v removed.", display.Count(rest, "field"), share(notable))
		}
	}
	for _, s := range r.Spans {
		v.Spans = append(v.Spans, newSpan(s, paths, withheld))
	}
	return v
}

// pathsOf names each field, with the number of its document if the output has several.
func pathsOf(fields []*pb.Field) []string {
	severalDocuments := slices.ContainsFunc(fields, func(f *pb.Field) bool { return f.Document > 0 })
	paths := make([]string, len(fields))
	for i, f := range fields {
		paths[i] = cmp.Or(brief(f.Path), "(root)")
		if severalDocuments {
			paths[i] = fmt.Sprintf("document %d: %s", uint64(f.Document)+1, paths[i])
		}
	}
	return paths
}

// notableFields returns the fields that are worth listing, those whose values lost most first.
func notableFields(r *pb.Receipt, paths []string, withheld bool) (fields []field) {
	for i, f := range r.Fields {
		shown := field{Path: paths[i], Text: brief(f.Text), Flagged: f.Flagged, Enum: newEnum(f.Enum, r.Spans, withheld)}
		if value := newRemoval(ofValue, f.Value); value.Notable() || f.Flagged {
			shown.Removals = append(shown.Removals, value)
		}
		if structure := newRemoval(ofStructure, f.Structure); structure.Notable() {
			shown.Removals = append(shown.Removals, structure)
		}
		if len(shown.Removals) > 0 || shown.Enum != nil {
			fields = append(fields, shown)
		}
	}
	valueMass := func(f field) share {
		if len(f.Removals) > 0 && f.Removals[0].Kind == ofValue {
			return f.Removals[0].Mass
		}
		return 0
	}
	slices.SortStableFunc(fields, func(a, b field) int { return cmp.Compare(valueMass(b), valueMass(a)) })
	return fields
}

func newSpan(s *pb.Span, paths []string, withheld bool) span {
	shown := span{Value: newRemoval(ofValue, s.Value), Structure: newRemoval(ofStructure, s.Structure), Unmeasured: s.Unmeasured}
	for line := range strings.SplitSeq(s.Text, "\n") {
		shown.Lines = append(shown.Lines, harmless(line))
	}
	if s.Field != nil {
		shown.Path = paths[*s.Field]
	}
	if withheld {
		shown.Lines[0] = withheldMark
	} else if s.Text == "" && shown.Shade().Notable() {
		shown.Lines[0] = endMark
	}
	return shown
}

const (
	endMark      = "∎" // the stop token, or the place at which a sequence abstained
	withheldMark = "▫" // a token whose text was left out
)

func summarize(r *pb.Receipt) string {
	ending := strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(r.Ending.String(), "ENDING_")), "_", " ")
	parts := []string{ending, display.Count(int(r.Tokens), "token")}
	if r.Threshold > 0 {
		parts = append(parts, fmt.Sprintf("threshold %v", share(r.Threshold)))
	}
	if r.RequestId != "" {
		parts = append(parts, "request "+brief(r.RequestId))
	}
	return strings.Join(parts, ", ")
}

func newRemoval(kind string, r *pb.Removed) removal {
	shown := removal{Kind: kind, Mass: share(r.GetMass()), BlockedMass: share(r.GetBlockedMass())}
	if shown.BlockedMass > 0 {
		shown.Blocked = cmp.Or(brief(r.BlockedText), fmt.Sprintf("token %d", r.BlockedToken))
	}
	return shown
}

func newEnum(e *pb.Enum, spans []*pb.Span, withheld bool) *enum {
	if e == nil {
		return nil
	}
	shown := &enum{Members: cmp.Or(list(e.Options), "too many members to list")}
	for _, s := range e.Splits {
		parting := split{Token: cmp.Or(brief(spans[s.Span].Text), endMark)}
		if withheld {
			parting.Token = withheldMark
		}
		for _, b := range s.Branches {
			parting.Mass += share(b.Mass)
		}
		for _, b := range s.Branches {
			members := make([]string, len(b.Options))
			for i, option := range b.Options {
				members[i] = e.Options[option]
			}
			parting.Branches = append(parting.Branches, branch{list(members), share(b.Mass) / cmp.Or(parting.Mass, 1), b.Taken})
		}
		shown.Splits = append(shown.Splits, parting)
	}
	return shown
}

func list(members []string) string {
	var shown []string
	for _, member := range members[:min(len(members), maxMembers)] {
		shown = append(shown, brief(member))
	}
	if rest := len(members) - len(shown); rest > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(shown, ", ")
}

// brief shortens a text to one harmless line.
func brief(text string) string {
	if head := fmt.Sprintf("%.*s", maxCharacters, text); len(head) < len(text) {
		text = head + "…"
	}
	return harmless(text)
}

// harmless spells out the characters that could steer a terminal, break a line or reorder the text around them.
func harmless(text string) string {
	var b strings.Builder
	for _, r := range text {
		if display.IsUnsafe(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
