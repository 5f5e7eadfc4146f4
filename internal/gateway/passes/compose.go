package passes

import (
	"cmp"
	"slices"
	"strings"

	"logitgate/internal/gateway/constraint"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/policy"
	"logitgate/internal/spec/jsonvalue"
)

// A purpose is what a pass is for.
type purpose int

const (
	thinking     purpose = iota // free reasoning
	choosing                    // calls or an answer, as the client allowed
	callingAgain                // calls that have been drafted, this time masked
	answering                   // the answer, masked, from a model that has chosen not to call
	writingInput                // the text that a call takes, masked by its grammar
)

// offersCalls reports whether the model may call tools in a pass.
func (t *turn) offersCalls(p purpose) bool {
	return t.callMode != neutral.MustNotCall && (p == choosing || p == callingAgain)
}

// yieldsAnswer reports whether text from a pass is for the client, and not just a step towards that.
func (t *turn) yieldsAnswer(p purpose) bool {
	switch {
	case p != choosing || t.callMode == neutral.MustCall:
		return p == answering
	case !t.answer.isMasked():
		return true
	case t.answer.mode == policy.DraftFirst:
		return false
	}
	// Beside tools, only a joint grammar can mask the answer, and only one in JSON.
	return !t.offersCalls(p) || t.usesJoint() && t.answer.written != nil
}

// masksAnswer reports whether a pass masks the text by the answer's schema.
func (t *turn) masksAnswer(p purpose) bool { return t.yieldsAnswer(p) && t.answer.isMasked() }

// masksCall reports whether a tool's arguments are masked at this point of the turn.
func (t *turn) masksCall(tool *target) bool {
	return !t.hasUnread() && tool.isMasked() && (tool.mode != policy.DraftFirst || t.drafted)
}

// usesJoint reports whether the gateway writes the grammar of the calls, which it can only for functions.
func (p *Plan) usesJoint() bool {
	isOpaque := func(t *target) bool { return t.tool.Opaque }
	return p.config.Joint != nil && !p.hasUnread() && !slices.ContainsFunc(p.tools, isOpaque)
}

// mayDecline reports whether a pass's joint grammar lets the model write prose, which a second pass replaces.
// Otherwise a model that would decline in prose is left with little but a call to a tool that does not fit.
// Only an object can be told from prose by its first byte.
func (t *turn) mayDecline(p purpose) bool {
	return t.offersCalls(p) && t.masksAnswer(p) && constraint.IsObject(t.answer.written)
}

// declines reports whether the text of a pass, or its start, is such prose.
func (t *turn) declines(p purpose, text string) bool {
	head := strings.TrimLeft(text, blanks)
	return head != "" && head[0] != '{' && t.mayDecline(p)
}

// compose returns what the passes of all turns in one situation have in common.
func (t *turn) compose(p purpose) (*neutral.Pass, error) {
	pass := &neutral.Pass{Request: t.request, MaxTokens: t.maxTokens(p)}
	if p != answering { // not every backend heeds being told not to call, so that pass declares no tools
		pass.Tools = t.offers(p)
		pass.ToolChoice = t.toolChoice(p)
	}

	masksAny := t.masksAnswer(p) || slices.ContainsFunc(t.tools, t.masksCall)
	switch {
	case t.usesJoint() && t.offersCalls(p) && masksAny:
		tag, err := t.config.Joint.Tag(t.jointOutput(p))
		if err != nil {
			return nil, neutral.Refuse("", "the tools and the schema make no grammar: %v", err)
		}
		pass.Grammar = tag
	case t.masksAnswer(p):
		pass.Answer = t.request.Answer
		pass.AnswerSchema = t.answerSchema()
	}
	pass.Instruction = t.instruction(p, pass.Grammar != nil)
	return pass, nil
}

// instruction returns what a pass tells the model, if anything.
func (t *turn) instruction(p purpose, isJoint bool) string {
	if p == thinking {
		return thinkPrompt
	}
	if t.answer == nil || !t.yieldsAnswer(p) {
		return ""
	}
	// The one pass that the client could have made itself keeps the client's prompt.
	if t.answer.mode == policy.Strict && p == choosing && !isJoint && t.added == nil {
		return wayOutPrompt(t.answer.waysOut)
	}
	// A mask alone does not tell the model what to write, and one that wants prose stalls in blanks.
	return strings.TrimSpace(formPrompt(t.request.Answer, t.offersCalls(p)) + "\n" + wayOutPrompt(t.answer.waysOut))
}

// maxTokens returns the client's limit, or the policy's if that is lower and the pass gives only reasoning or a draft.
func (t *turn) maxTokens(p purpose) *int64 {
	var limit int64
	switch {
	case p == choosing && !t.offersCalls(p) && !t.yieldsAnswer(p):
		limit = int64(t.answer.ThinkTokens)
	case p == thinking:
		for _, target := range t.targets() {
			if target.mode == policy.ThinkFirst {
				limit = max(limit, int64(target.ThinkTokens))
			}
		}
	}
	if theirs := t.request.MaxTokens; limit == 0 || theirs != nil && *theirs <= limit {
		return theirs
	}
	return &limit
}

// offers returns the tools that a pass declares.
func (t *turn) offers(p purpose) []neutral.Offer {
	usesJoint := t.usesJoint()
	tools := t.tools
	if t.named != nil && usesJoint {
		tools = []*target{t.named} // vLLM may add a call of each declared tool to a grammar of ours
	}
	var offers []neutral.Offer
	for _, tool := range tools {
		offer := neutral.Offer{Tool: tool.tool, Masking: neutral.Unmasked}
		switch {
		case tool.tool.Opaque || t.hasUnread():
			offer.Masking = neutral.AsDeclared
		case t.offersCalls(p) && t.masksCall(tool) && !usesJoint:
			offer.Masking = neutral.Masked
			offer.Schema = t.maskSchema(tool)
		default:
			offer.Schema = tool.opened
		}
		offers = append(offers, offer)
	}
	return offers
}

func (t *turn) toolChoice(p purpose) neutral.ToolChoice {
	asked := t.request.ToolChoice
	switch p {
	case thinking:
		return neutral.ToolChoice{Mode: neutral.MustNotCall}
	case callingAgain:
		return neutral.ToolChoice{Mode: neutral.MustCall, Named: asked.Named}
	}
	return neutral.ToolChoice{Mode: asked.Mode, Named: asked.Named}
}

// jointOutput says what the joint grammar of a pass allows. A tool without a mask takes any object.
func (t *turn) jointOutput(p purpose) constraint.Output {
	output := constraint.Output{
		ToolChoice:  t.toolChoice(p),
		SingleCall:  t.request.SingleCall,
		OpenObjects: t.request.OpenObjects,
		OrProse:     t.mayDecline(p),
	}
	for _, tool := range t.tools {
		function := constraint.Function{Name: tool.name(), Schema: neutral.AnyObject}
		if t.masksCall(tool) {
			function.Schema = t.maskSchema(tool)
		}
		output.Functions = append(output.Functions, function)
	}
	if t.masksAnswer(p) {
		output.Answer = t.maskSchema(t.answer)
	}
	return output
}

// answerSchema returns the schema by which the backend is to mask the answer, or nil for the client's own.
func (p *Plan) answerSchema() *jsonvalue.Value {
	// A backend with a sidecar has the same reading, and may have been warmed with the schema as it is written.
	if p.answer.written == nil || p.answer.written == neutral.AnyObject || p.config.Receipts != nil {
		return p.answer.opened
	}
	return p.maskSchema(p.answer)
}

// maskSchema returns a target's schema in a form that any engine reads as the checks do, as far as there is one.
func (p *Plan) maskSchema(t *target) *jsonvalue.Value {
	written := cmp.Or(t.opened, constraint.Unwrap(t.written))
	if p.request.OpenObjects {
		return written
	}
	if t.schema.TakesNoArguments() {
		return written.WithAll(constraint.NoArguments)
	}
	if closed, isPlain := constraint.SpellClosed(written); isPlain {
		return closed
	}
	return written
}
