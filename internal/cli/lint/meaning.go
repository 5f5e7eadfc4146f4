package lint

import (
	"fmt"
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

var (
	// A way out is a member of an enum that a model can pick when no other fits.
	wayOut = anyWord(`others? unknown none na n_a unspecified undefined undetermined undecided unclear unsure uncertain unrelated
		irrelevant abstain uncategori[sz]ed unclassified misc miscellaneous custom any auto default general insufficient
		not_(?:applicable|sure|specified|stated|found|mentioned|available|enough) no_(?:answer|match) cannot`)
	// A judgement sorts an input into classes. A setting is chosen from what a program offers, and needs no way out.
	judgement = lastWord(`categor(?:y|ies) class classification labels? intent sentiment emotion topic reason verdict genre
		department diagnosis (?:issue|ticket|document|problem|request)_type`)
	setting = lastWord(`units? format order sort direction mode method action operation operator op command version protocol
		encoding algorithm policy strategy confidence priority severity level size`)
	// An enum of only these is complete as it stands.
	completeSet = onlyWord(`asc desc ascending descending on off true false enabled disabled celsius fahrenheit kelvin metric
		imperial low medium high top middle bottom left right center horizontal vertical get post put patch delete head options
		(?:mon|tues|wednes|thurs|fri|satur|sun)day mon tue wed thu fri sat sun`)

	reasoning = lastWord(`reasoning rationale thoughts? thinking thought_process scratchpad justification explanation
		reasoning_(?:steps|trace)`)
	// These often name plain data, so they count as reasoning only after what is plainly an answer.
	perhapsReasoning = lastWord(`reasons? analysis steps evidence why work`)
	plainAnswer      = lastWord(`answer verdict conclusion decision prediction classification judge?ment solution sentiment`)
	likelyAnswer     = lastWord(`result label score rating grade category intent choice output response`)
)

func isWayOut(v *jsonvalue.Value) bool {
	return v.Kind == jsonvalue.Null || v.Kind == jsonvalue.String && (v.Text == "" || wayOut.MatchString(spaced(v.Text)))
}

// checkEnum reports an enum that has no way out, and needs one.
func (w *walker) checkEnum(v value, values []*jsonvalue.Value, at *jsonvalue.Value) {
	name, key := spaced(v.name), reportKey{at, enumNoWayOut}
	isSetting := setting.MatchString(name) || v.inTool && !judgement.MatchString(name)
	if v.avoidable || len(values) < 2 || isSetting || w.judged[key] {
		return
	}
	w.judged[key] = true
	complete := true
	for _, value := range values {
		if value.Kind != jsonvalue.String || isWayOut(value) {
			return
		}
		complete = complete && completeSet.MatchString(spaced(value.Text))
	}
	if !complete {
		w.report(at, enumNoWayOut, `add a member such as "other", or allow null`,
			"when none of the %d members fits, the model must still pick one", len(values))
	}
}

// checkConstants checks a choice of constants as the enum that it is, and reports whether it is one.
func (w *walker) checkConstants(v value, branches []*schema.Schema) bool {
	var values []*jsonvalue.Value
	for _, branch := range branches {
		if len(branch.Enum) != 1 {
			return false
		}
		values = append(values, branch.Enum[0])
	}
	w.checkEnum(v, values, branches[0].Source().Parent.Parent)
	return true
}

// checkOrder reports an answer that comes before an object's first reasoning.
func (w *walker) checkOrder(properties []schemafile.Property) {
	for i, p := range properties {
		name := spaced(p.Name)
		sure := reasoning.MatchString(name)
		namedSo := sure || perhapsReasoning.MatchString(name)
		if !namedSo || !canBe(schemafile.PartsOf(p.Schemas...), schema.String|schema.Array) {
			continue
		}
		first := slices.IndexFunc(properties[:i], func(earlier schemafile.Property) bool {
			return plainAnswer.MatchString(spaced(earlier.Name)) || sure && couldBeAnswer(earlier)
		})
		if first >= 0 {
			answer := properties[first]
			w.report(answer.Schemas[0].Source(), answerBeforeReasoning, fmt.Sprintf("declare %.60q before %.60q", p.Name, answer.Name),
				"%.60q is written before %.60q, which can then only defend it", answer.Name, p.Name)
		}
		return
	}
}

func couldBeAnswer(p schemafile.Property) bool {
	parts := schemafile.PartsOf(p.Schemas...)
	values, _ := parts.Enum()
	return likelyAnswer.MatchString(spaced(p.Name)) || len(values) > 1 || parts.Types() == schema.Boolean
}
