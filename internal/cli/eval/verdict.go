package eval

import (
	"cmp"
	"fmt"
	"slices"

	"logitgate/internal/cli/display"
)

// A criterion is what rows are ranked by.
type criterion struct {
	name string
	good func(grade) bool
	of   func(row) estimate
	none string // the verdict if no reply is good
}

var (
	accuracy = criterion{"accuracy", grade.accurate, func(r row) estimate { return r.Accuracy }, "no reply is both valid and right"}
	validity = criterion{"valid replies", grade.valid, func(r row) estimate { return r.Valid }, "no reply is valid"}
)

// verdict marks a row as best only if it leads every other by more than noise. The leader is picked after the fact,
// so the test's level is shared among all the pairs of rows.
func (plan *Plan) verdict(rows []row) string {
	if len(rows) < 2 {
		return ""
	}
	by := accuracy
	if rows[0].Accuracy.N == 0 {
		if !plan.hasWithout() {
			return ""
		}
		by = validity // prompts from real traffic seldom have answers
	}
	leader := slices.MaxFunc(rows, func(a, b row) int { return cmp.Compare(by.of(a).Value, by.of(b).Value) })
	if by.of(leader).Value == 0 {
		return "None is best: " + by.none + "."
	}
	pairs := len(rows) * (len(rows) - 1) / 2
	var tied, near, beaten []string // the leader is among the tied
	for _, r := range rows {
		switch gained, lost := leader.against(r, by.good); {
		case gained == lost:
			tied = append(tied, r.Label)
		case signTest(gained, lost) < alpha/float64(pairs):
			beaten = append(beaten, r.Label)
		default:
			near = append(near, r.Label)
		}
	}

	figure := percentage(by.of(leader).Value) + "% " + by.name
	var text string
	switch {
	case len(tied) > 1 && near != nil:
		text = fmt.Sprintf("No winner: %s tie, with %s, and their difference from %s is within noise.", list(tied), figure, list(near))
	case len(tied) > 1:
		text = fmt.Sprintf("No winner: %s tie, with %s.", list(tied), figure)
	case near != nil:
		text = fmt.Sprintf("No winner: %s has %s, but its difference from %s is within noise.", leader.Label, figure, list(near))
	default:
		rows[slices.IndexFunc(rows, func(r row) bool { return r.Label == leader.Label })].Best = true
		return fmt.Sprintf("Best: %s, with %s. It is clearly ahead of %s.", leader.Label, figure, list(beaten))
	}
	if beaten != nil {
		text += fmt.Sprintf(" Clearly behind %s: %s.", leader.Label, list(beaten))
	}
	return text
}

// countRefusals makes an invalid reply of each request that one engine has refused and the other has answered, and
// says so. Which schemas an engine takes is a part of the comparison. A prompt that both refuse is left out.
func (plan *Plan) countRefusals(trials []*trial) string {
	if !plan.hasWithout() {
		return ""
	}
	var refused []*trial
	for alike := range slices.Chunk(trials, len(plan.Contenders)) { // of one prompt in one set-up
		answered := slices.ContainsFunc(alike, func(t *trial) bool { return t.reply != nil })
		for _, t := range alike {
			if answered && t.reply == nil && t.refusal != "" {
				t.reply = &reply{Rejected: "the request was refused with " + t.refusal}
				t.err = nil
				refused = append(refused, t)
			}
		}
	}
	if refused == nil {
		return ""
	}
	t := refused[0]
	return fmt.Sprintf(" Counted as invalid: %s that one row refused and another answered. The first was %s (%s): %s",
		display.Count(len(refused), "request"), t.id, plan.label(t.contender), t.refusal)
}
