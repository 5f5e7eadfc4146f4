package passes

import (
	"context"
	"slices"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
)

// This file is about tools that take one text, which may have a grammar. Few engines can mask a string inside a call
// by a grammar. So the model first writes the text freely, and only if that fails, again as a masked answer.

// checkInput holds the input of a call to its tool's grammar. In any mode the call must have an input, since that is
// all that the client gets of it.
func (t *turn) checkInput(ctx context.Context, tool *target, call *neutral.Call) (problems validate.Problems, err error) {
	input, hasInput := call.Input()
	if !hasInput {
		const message = "the arguments must be an object with the string " + neutral.InputKey
		return validate.Problems{{Message: message, Redacted: message}}, nil
	}
	if tool.language != nil {
		problems, err = t.checkLanguage(ctx, tool.language, input)
	}
	for i := range problems {
		problems[i].Pointer = "/" + neutral.InputKey
	}
	return problems, err
}

// maskInputs replaces each input that does not follow its grammar, where the tool's mode has masks.
func (t *turn) maskInputs(ctx context.Context, p purpose, a *attempt) (repairs []neutral.Repair, err error) {
	for i, call := range a.Calls {
		tool := t.tool(call.Name)
		if !tool.isMasked() || tool.language == nil || t.misuse(p, a) != nil {
			continue
		}
		var problems validate.Problems
		err := t.allowance.Work(func() (err error) {
			problems, err = t.checkInput(ctx, tool, call)
			return err
		})
		if err != nil {
			return nil, err
		}
		if problems == nil || problems[0].Undecided {
			continue
		}
		input, isWhole, err := t.askForInput(ctx, tool, &attempt{Reply: neutral.Reply{Calls: a.Calls[i : i+1]}, text: a.text})
		if err != nil {
			return nil, err
		}
		if isWhole {
			call.Arguments = jsonvalue.NewObject(neutral.InputKey, input).Compact()
			repairs = append(repairs, neutral.Repair{
				Choice: t.index, Call: new(i), Tool: tool.name(), Kind: validate.MaskedInput, Pointer: "/" + neutral.InputKey,
			})
		}
	}
	return repairs, nil
}

// askForInput shows the model a draft with one call, and makes a pass whose whole text is that call's input.
func (t *turn) askForInput(ctx context.Context, tool *target, draft *attempt) (input string, isWhole bool, err error) {
	form := &neutral.Answer{Spec: tool.tool.Input.Spec}
	response := func(*neutral.Call) string { return afterDraftInput + formPrompt(form, false) }
	pass := &neutral.Pass{
		Request: t.request, Added: slices.Concat(t.added, respondToCalls(draft, response)),
		Answer: form, Seed: t.request.Seed, MaxTokens: t.request.MaxTokens,
	}
	t.report.Passes++
	var reply neutral.Reply
	var pieces []neutral.Piece
	err = t.send(ctx, writingInput, pass, &reply, func(piece neutral.Piece) { pieces = append(pieces, piece) })
	t.usage.Add(reply.Usage)
	return joinPieces(pieces, neutral.Content), reply.Outcome() == neutral.OK && !reply.ForceClosed, err
}
