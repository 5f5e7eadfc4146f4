package passes

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"logitgate/grammar"
	"logitgate/internal/gateway/allowance"
	"logitgate/internal/gateway/constraint"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/policy"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
)

// The values of Plan.Mode, besides the policy's.
const (
	MixedMode       = "mixed"
	PassThroughMode = "pass-through"
)

// A schema takes about so much memory while it is compiled, and in the forms that the passes send.
const bytesPerSchemaByte, bytesPerSchemaValue = 8, 512

// A Plan is a request with its policy applied. Its turns share it.
type Plan struct {
	config    *Config
	request   *neutral.Request
	allowance *allowance.Allowance

	tools    []*target // those that may be called
	answer   *target   // nil for free text
	callMode neutral.CallMode
	named    *target // the one tool that must be called, or nil

	isSampled      bool   // its passes have receipts for the sidecar's metrics
	hasRules       bool   // a declared tool or the answer has rules
	hidesReasoning bool   // and the policy does not release the reasoning
	unchecked      string // points at the first part that goes unchecked, if any does
	notes          []neutral.Note

	schemaBytes int64                       // admitted for the targets' schemas
	composed    map[situation]*neutral.Pass // is used only under allowance.Work
}

// A target is a tool or the answer.
type target struct {
	*policy.Entry
	mode policy.Mode // the entry's, or the one that the request asks for

	written  *jsonvalue.Value   // its schema; nil for an opaque tool, and for an answer that is not JSON
	schema   *validate.Schema   // compiled from that, except in mode off
	language *validate.Language // of an answer that is not JSON or of a tool's input, except in mode off

	waysOut []wayOut
	opened  *jsonvalue.Value // the schema with those, for the prompt and the mask

	tool *neutral.Tool // nil for the answer
}

// name returns the tool's name, and "" for the answer.
func (t *target) name() string {
	if t.tool == nil {
		return ""
	}
	return t.tool.Name
}

// isMasked reports whether there is a target, and its mode ends in a masked pass.
func (t *target) isMasked() bool { return t.isEnforced() && t.mode != policy.Soft }

// isEnforced reports whether there is a target, and it is held to its schema.
func (t *target) isEnforced() bool { return t != nil && t.mode != policy.Off }

// NewPlan looks a request's targets up in the policy, and compiles their schemas. An error is a *neutral.Error.
// It is to run under the allowance's Work.
func NewPlan(ctx context.Context, config *Config, request *neutral.Request, allowed *allowance.Allowance) (*Plan, error) {
	p := &Plan{config: config, request: request, allowance: allowed, composed: map[situation]*neutral.Pass{}}
	p.isSampled = rand.Float64() < config.ReceiptShare //nolint:gosec // nothing is secret about a sample
	for _, note := range request.Notes {
		p.note(note.Pointer, note.Message)
	}
	if err := p.planAnswer(ctx); err != nil {
		return nil, err
	}
	if err := p.planTools(ctx); err != nil {
		return nil, err
	}
	if err := p.checkWaysOut(); err != nil {
		return nil, err
	}
	if err := p.planToolChoice(); err != nil {
		return nil, err
	}
	if p.unchecked != "" && p.hasRules {
		return nil, neutral.Forbid(p.unchecked, "the gateway cannot check %s, so it could get round the request's rules", p.unchecked)
	}
	if request.Conflict != nil {
		return nil, request.Conflict
	}
	if request.Options.Receipt != nil && config.Receipts == nil {
		return nil, neutral.Refuse(neutral.ReceiptAt, "receipts need a gateway that was started with --sidecar")
	}
	return p, nil
}

func (p *Plan) planAnswer(ctx context.Context) error {
	if at := p.request.UnreadConstraint; at != "" {
		return p.leaveUnchecked(at)
	}
	answer, options := p.request.Answer, p.request.Options
	if answer == nil {
		return nil
	}
	entry, err := p.config.Policy.Schema(answer.Name)
	if err != nil {
		return forbid(answer.At, err)
	}
	p.answer = &target{Entry: entry, written: answer.Schema}
	if err := p.prepare(ctx, p.answer, cmp.Or(options.AnswerMode, options.Mode), answer.At); err != nil {
		return err
	}
	if answer.Schema != nil || !p.answer.isEnforced() {
		return nil
	}
	return p.prepareLanguage(ctx, p.answer, answer.Spec, answer.At)
}

// prepareLanguage compiles a target's grammar, which stands at a place in the request.
func (p *Plan) prepareLanguage(ctx context.Context, t *target, spec grammar.Spec, at string) (err error) {
	t.language, err = p.config.Schemas.Language(p.about(ctx, t), spec)
	if err != nil {
		return p.refusedSpec(t, neutral.Refuse(at, "%s: %v", at, err), err)
	}
	for _, note := range t.language.Notes {
		p.note(at+note.Pointer, note.Message)
	}
	return p.allowance.Take(t.language.Bytes())
}

func (p *Plan) planTools(ctx context.Context) error {
	for _, tool := range p.request.Tools {
		planned, err := p.planTool(ctx, tool)
		if err != nil {
			return err
		}
		if p.tool(tool.Name) != nil {
			return neutral.Refuse(tool.At, "two tools are named %.128q", tool.Name)
		}
		p.tools = append(p.tools, planned)
	}
	for name := range p.request.Options.ToolModes {
		if t := p.tool(name); t == nil || t.tool.Opaque {
			const message = "a mode is given for %.128q, which is not among the tools that are functions"
			return neutral.Refuse(neutral.OptionsAt+"/tools", message, name)
		}
	}
	return nil
}

func (p *Plan) planTool(ctx context.Context, tool *neutral.Tool) (*target, error) {
	if tool.Opaque {
		if err := p.leaveUnchecked(tool.At); err != nil {
			return nil, err
		}
	}
	entry, err := p.config.Policy.Tool(tool.Name)
	if err != nil {
		return nil, forbid(tool.ParametersAt, err)
	}
	if tool.Opaque {
		p.hasRules = p.hasRules || entry.HasRules()
		return &target{Entry: entry, tool: tool, mode: policy.Off}, nil
	}
	options := p.request.Options
	planned := &target{Entry: entry, tool: tool, written: constraint.Arguments(tool.Parameters)}
	if err := p.prepare(ctx, planned, cmp.Or(options.ToolModes[tool.Name], options.Mode), tool.ParametersAt); err != nil {
		return nil, err
	}
	if input := tool.Input; input != nil && input.Spec.Text != "" && planned.isEnforced() {
		return planned, p.prepareLanguage(ctx, planned, input.Spec, input.At)
	}
	return planned, nil
}

// prepare settles a target's mode, and compiles its schema, which stands at a place in the request.
func (p *Plan) prepare(ctx context.Context, t *target, requested policy.Mode, at string) (err error) {
	t.mode, err = t.Choose(requested)
	if err != nil {
		return forbid(neutral.OptionsAt, err)
	}
	if p.request.Prompts != nil {
		if t.mode == policy.ThinkFirst || t.mode == policy.DraftFirst {
			return neutral.Refuse(at, "the mode of %s is %s, which needs messages and not a prompt", at, t.mode)
		}
		t.Retries = 0 // in the request's own copy of the entry
	}
	if t.HasRules() {
		p.hasRules = true
		p.hidesReasoning = p.hidesReasoning || !t.ShowReasoning
	}
	if t.isEnforced() && t.written != nil {
		if err := p.prepareSchema(ctx, t, at); err != nil {
			return err
		}
	}
	return p.planWaysOut(t, at)
}

func (p *Plan) prepareSchema(ctx context.Context, t *target, at string) (err error) {
	if p.request.OpenObjects {
		if err := t.CheckOpening(); err != nil {
			return forbid(p.request.OpenObjectsAt, err)
		}
	}

	text := constraint.LeanText(t.written)
	if err := p.admitSchema(text); err != nil {
		return err
	}
	t.schema, err = p.config.Schemas.Compile(p.about(ctx, t), text, p.reading(t))
	if err != nil {
		return p.refusedSpec(t, neutral.Refuse(at, "the schema at %s: %v", at, err), err)
	}
	for _, note := range t.schema.Notes() {
		p.note(at+note.Pointer, note.Message)
	}
	return p.allowance.Take(t.schema.PatternBytes())
}

// admitSchema takes the memory for the text of a schema.
func (p *Plan) admitSchema(text string) error {
	bytes := int64(bytesPerSchemaByte*len(text) + bytesPerSchemaValue*jsonvalue.Separators(text))
	p.schemaBytes += bytes
	return p.allowance.Take(bytes)
}

// reading returns how the objects of a target's schema are read.
func (p *Plan) reading(t *target) validate.Objects {
	switch {
	case p.request.OpenObjects:
		return validate.Open
	case t.tool != nil:
		return validate.Arguments
	}
	return validate.Closed
}

func (p *Plan) planToolChoice() error {
	choice := p.request.ToolChoice
	p.callMode = cmp.Or(choice.Mode, neutral.MayCall)
	if choice.Unread {
		p.answer = nil // the backend gets the request's constraints as they are
		return p.leaveUnchecked(choice.At)
	}

	references := choice.Allowed
	if choice.Named != nil {
		references = []neutral.ToolName{*choice.Named}
		p.named = p.tool(choice.Named.Name)
	}
	for _, reference := range references {
		if p.tool(reference.Name) == nil {
			return neutral.Refuse(reference.At, "%s names %.128q, which is not among the tools", reference.At, reference.Name)
		}
	}
	if p.tools == nil && p.callMode == neutral.MustCall {
		return neutral.Refuse(choice.At, "a call is required, but there are no tools")
	}
	if p.tools == nil {
		p.callMode = neutral.MustNotCall
	}
	// Leaving the other tools out also works with a backend that takes no list of allowed ones.
	p.tools = slices.DeleteFunc(p.tools, func(t *target) bool { return !choice.Allows(t.name()) })
	return nil
}

// leaveUnchecked refuses a part that the gateway cannot check, or on a listed route tells the client of it.
func (p *Plan) leaveUnchecked(at string) error {
	if !p.request.MayGoUnchecked {
		return neutral.CannotCheck(at, "the gateway cannot check %s, as it does function tools and response schemas", at)
	}
	p.unchecked = cmp.Or(p.unchecked, at)
	p.note(at, "the gateway does not check this")
	return nil
}

func (p *Plan) note(at, message string) {
	switch {
	case len(p.notes) < neutral.MaxNotes:
		p.notes = append(p.notes, neutral.Note{Pointer: validate.Shorten(at, neutral.MaxPointer), Message: message})
	case len(p.notes) == neutral.MaxNotes:
		p.notes = append(p.notes, neutral.Note{Message: "further notes are left out"})
	}
}

// tool returns the tool with a name, or nil.
func (p *Plan) tool(name string) *target {
	at := slices.IndexFunc(p.tools, func(t *target) bool { return t.tool.Name == name })
	if at < 0 || name == "" {
		return nil
	}
	return p.tools[at]
}

// hasUnread reports whether the request has a constraint or a tool choice that the gateway does not know.
func (p *Plan) hasUnread() bool { return p.request.Unread() != "" }

// targets returns what the model may produce.
func (p *Plan) targets() []*target {
	var targets []*target
	if p.named != nil {
		targets = append(targets, p.named)
	} else if p.callMode != neutral.MustNotCall || p.answer == nil {
		targets = append(targets, p.tools...)
	}
	if p.answer != nil && p.callMode != neutral.MustCall {
		targets = append(targets, p.answer)
	}
	return targets
}

// Mode returns the mode that the request's targets share, to label its report and its metrics.
func (p *Plan) Mode() string {
	if !p.request.Checkable() {
		return PassThroughMode
	}
	targets := p.targets()
	if slices.ContainsFunc(targets, func(t *target) bool { return t.mode != targets[0].mode }) {
		return MixedMode
	}
	return string(targets[0].mode)
}
