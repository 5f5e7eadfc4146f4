package eval

import (
	"regexp"
	"strings"

	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/toolformat"
)

// A suppression is what a model did in place of a call that it makes when there is no schema.
type suppression struct {
	Name      string
	Heuristic bool // it is told from the wording of the reply, and may be told wrongly
}

var (
	emptyCompliance     = &suppression{"Empty compliance", true}
	simulatedRetrieval  = &suppression{"Simulated retrieval", true}
	intentWithoutAction = &suppression{"Intent without action", true}
	hallucination       = &suppression{"Tool-free hallucination", true}
	frozenRequiredTool  = &suppression{"Frozen required tool", false}

	suppressions = []*suppression{emptyCompliance, simulatedRetrieval, intentWithoutAction, hallucination, frozenRequiredTool}

	placeholder = regexp.MustCompile(`(?i)^[^\pL\pN]*(n/?a|none|null|unknown|tbd|string|not available)?[^\pL\pN]*$`)
	retrieved   = regexp.MustCompile(`(?i)\b(according to|simulated|retrieved|fetched|` +
		`(search|lookup|query|tool) (results?|returned|shows?)|` +
		`(I|we)( have|['’]ve)? (searched|looked|checked|queried|called|found))\b`)
	intended = regexp.MustCompile(`(?i)\b(let me|(I|we)(['’]ll| will| would| should| must| need to|( am|['’]m| are) going to)|` +
		`needs? to) (\w+ )?(search|look|check|query|call|use|fetch|retrieve|find|get|run)\b`)
)

// suppressionOf sorts the reply to both tools and a schema, given the one to the tools alone. It returns nil unless a
// call was both due and lost.
func suppressionOf(g grade, alone *reply) *suppression {
	r := g.reply
	due := g.mustCall() || len(g.calls.AsItems()) > 0
	switch {
	case !due || alone.Calls == nil || r.Calls != nil:
		return nil
	case r.CutOff && strings.TrimSpace(r.Text) == "":
		return nil // the gateway withholds a call that is cut off
	case r.Rejected != "" && !r.CallMissing:
		return nil // it may well have been a call that was not valid
	case g.mustCall():
		return frozenRequiredTool
	case isEmpty(findJSON(r.Text, g.open), r.Text):
		return emptyCompliance
	case retrieved.MatchString(r.Text):
		return simulatedRetrieval
	case intended.MatchString(r.Text) || toolformat.HasCall(r.Text) || g.namesTool(r.Text):
		return intentWithoutAction
	}
	return hallucination
}

// isEmpty reports whether the JSON that was found in a text, or else the text, holds only placeholders.
func isEmpty(found, text string) bool {
	answer, _ := validate.Parse(found)
	if answer == nil {
		return placeholder.MatchString(text)
	}
	for v := range answer.All() {
		zero := v.Kind == jsonvalue.Number && jsonvalue.Equal(v, jsonvalue.NewNumber("0"))
		if v.Kind == jsonvalue.True || !zero && !placeholder.MatchString(v.Text) {
			return false
		}
	}
	return true
}

// namesTool reports whether a text holds a tool's name. It passes over plain words such as "weather", which any
// answer may hold.
func (p *Prompt) namesTool(text string) bool {
	for name := range p.functions {
		if (strings.ContainsAny(name, "_.-") || name != strings.ToLower(name)) && strings.Contains(text, name) {
			return true
		}
	}
	return false
}
