package eval

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	"logitgate/internal/rules/policy"
	"logitgate/internal/spec/jsonvalue"
)

// Bare is the mode that sends a request straight to the backend. All others are the gateway's.
const Bare = "bare"

// A setup says which of a prompt's constraints a request has.
type setup string

const (
	toolsAlone  setup = "tools alone"
	schemaAlone setup = "schema alone"
	both        setup = "tools and schema"
)

// A Contender is one row of a table: a model, in a mode.
type Contender struct {
	Backend     *Backend
	Model, Mode string
	Without     bool // it is the engine without logitgate, to which the others are compared
}

// A Plan is all that decides what is asked.
type Plan struct {
	Prompts     []*Prompt
	Contenders  []Contender // the first is the baseline
	MaxTokens   int
	Temperature float64
	Settings    string // whatever else changes replies, such as the gateway's policy
}

// hasWithout reports whether the plan compares an engine with and without logitgate.
func (plan *Plan) hasWithout() bool { return plan.Contenders[0].Without }

// DefaultModes returns every mode for one model, and the gateway's default for several. Bare shows calls being
// suppressed, so it runs only where a prompt has both tools and a schema.
func DefaultModes(prompts []*Prompt, models int) []string {
	if models > 1 {
		return []string{string(policy.Strict)}
	}
	modes := []string{
		string(policy.Off), string(policy.Strict), string(policy.ThinkFirst), string(policy.DraftFirst), string(policy.Soft),
	}
	for _, p := range prompts {
		if p.tools != nil && p.schema != nil {
			return append(modes, Bare)
		}
	}
	return modes
}

// A trial is one request, and what came of it.
type trial struct {
	*Prompt
	setup     setup
	contender int    // its index in the plan
	key       string // in the journal

	reply   *reply // nil until it has come
	refusal string // why the engine last refused the request, in a plan that counts that
	err     error
}

// trials goes prompt by prompt, so that every contender meets the same load, and a run cut short still has pairs.
func (plan *Plan) trials() (trials []*trial) {
	seen := map[[sha256.Size]byte]int{}
	for _, p := range plan.Prompts {
		for _, s := range p.setups() {
			for i, c := range plan.Contenders {
				t := &trial{Prompt: p, setup: s, contender: i}
				digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", plan.Settings, c.Backend.url, plan.body(t)))
				// A prompt that is given twice is asked twice.
				t.key = fmt.Sprintf("%x-%d", digest[:16], seen[digest])
				seen[digest]++
				trials = append(trials, t)
			}
		}
	}
	return trials
}

// body returns a trial's request. Its exact text goes into the trial's key, so a change orphans every journal.
func (plan *Plan) body(t *trial) string {
	c := plan.Contenders[t.contender]
	var tools, choice, format, own *jsonvalue.Value
	if t.setup != schemaAlone {
		tools = t.tools
		choice = t.toolChoice
	}
	if t.setup != toolsAlone {
		named := jsonvalue.NewObject("name", "answer", "schema", t.schema)
		format = jsonvalue.NewObject("type", "json_schema", "json_schema", named)
	}
	if c.Mode != Bare {
		own = jsonvalue.NewObject("mode", c.Mode)
	}
	return jsonvalue.NewObject(
		"model", c.Model,
		"messages", t.messages,
		"max_tokens", jsonvalue.NewInteger(plan.MaxTokens),
		"temperature", jsonvalue.NewNumber(strconv.FormatFloat(plan.Temperature, 'f', -1, 64)),
		"tools", tools,
		"tool_choice", choice,
		"response_format", format,
		"logitgate", own,
	).Compact()
}

// label names a contender by what sets it apart from the others.
func (plan *Plan) label(i int) string {
	c := plan.Contenders[i]
	switch {
	case c.Without:
		return "without logitgate"
	case plan.hasWithout() && len(plan.Contenders) == 2:
		return "with logitgate"
	case plan.hasWithout():
		return "with logitgate (" + c.Mode + ")"
	}
	var models, backends, modes bool
	for _, other := range plan.Contenders {
		models = models || other.Model != c.Model
		backends = backends || other.Backend.url != c.Backend.url
		modes = modes || other.Mode != c.Mode
	}
	name := c.Model
	if !models && !backends {
		return c.Mode
	}
	if backends {
		name += " at " + c.Backend.host
	}
	if modes {
		name += " (" + c.Mode + ")"
	}
	return name
}
