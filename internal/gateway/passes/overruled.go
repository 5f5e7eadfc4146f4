package passes

import (
	"context"
	"regexp"
	"slices"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/policy"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
	pb "logitgate/proto/logitgate/v1"
)

// This file finds the arguments that a mask has overruled. Asked for 5,000 rows under a maximum of 1,000, a model
// writes 500, and the mask blocks the next 0. The call is valid, and only the pass's receipt shows that it is not what
// the model meant.

const (
	// overruledMass is the most that the mask may remove from an argument's value. bench/gateway/overruled.py chose it.
	overruledMass = 0.7
	// maxOverruled bounds the work on one attempt, and the feedback.
	maxOverruled = 8
	// maxWanted is how much of a value a message quotes.
	maxWanted = 80

	overruledMessage = "the model wanted a value that the schema does not allow"
)

// inCall matches the path of an argument in a format that writes the call around it as JSON too, or a list of calls.
var inCall = regexp.MustCompile(`^(?:/\d+)?/(?:arguments|parameters)(/.*)$`)

// watchesArguments reports whether a pass needs a receipt to show overruled arguments.
func (t *turn) watchesArguments(p purpose) bool {
	return t.config.Receipts != nil && t.offersCalls(p) && slices.ContainsFunc(t.tools, t.isWatched)
}

func (t *turn) isWatched(tool *target) bool {
	return t.masksCall(tool) && tool.OnOverruled != policy.IgnoreOverruled && !tool.schema.TakesNoArguments()
}

// readOverruled fetches the receipt of an attempt that has calls to watch, and keeps the fields that were overruled.
func (t *turn) readOverruled(ctx context.Context, p purpose, a *attempt) {
	isWatched := func(call *neutral.Call) bool { return t.isWatched(t.tool(call.Name)) }
	if !t.watchesArguments(p) || !slices.ContainsFunc(a.Calls, isWatched) {
		return
	}
	receipt, missing := t.fetchReceipt(ctx)
	a.unwatched = missing
	for _, field := range receipt.GetFields() {
		if field.GetValue().GetMass() > overruledMass {
			a.overruled = append(a.overruled, field)
		}
	}
}

// overruledArguments returns a failure for each overruled field of an attempt that is an argument of a watched tool.
func (t *turn) overruledArguments(ctx context.Context, a *attempt) (found failures) {
	if a.overruled == nil {
		return nil
	}
	arguments := make([]*jsonvalue.Value, len(a.Calls))
	for i, call := range a.Calls {
		arguments[i], _ = validate.Parse(call.Arguments) // a call that is not JSON fails by its schema
	}
	for _, field := range a.overruled {
		i, pointer := locate(field, arguments)
		if pointer != "" && t.isWatched(t.tool(a.Calls[i].Name)) {
			found = append(found, t.overruledFailure(ctx, a.Calls[i], pointer, field.Wanted))
			if field.Wanted == "" && arguments[i].Find(pointer).Is(jsonvalue.Array) {
				found[len(found)-1].detail = overruledItem
			}
		}
		if len(found) == maxOverruled || ctx.Err() != nil {
			break
		}
	}
	return found
}

// locate returns the call and the argument that a receipt's field is, or no pointer if it is none, as a tool's name is.
// A receipt knows the model's text, and the engine's parser may have dropped a call or converted a value. So the same
// value at the same place counts most, and then the order of the calls.
func locate(field *pb.Field, arguments []*jsonvalue.Value) (call int, pointer string) {
	pointers := []string{field.Path}
	if match := inCall.FindStringSubmatch(field.Path); match != nil {
		pointers = []string{match[1], field.Path}
	}
	written, _ := jsonvalue.Parse(field.Text) // a container has no text
	best := 0
	for _, candidate := range pointers {
		for i := range arguments {
			value := arguments[i].Find(candidate)
			if value == nil {
				continue
			}
			score := 1
			if written != nil && jsonvalue.Equal(written, value) {
				score += 2
			} else if field.Path == "/name" {
				continue // the tool's own
			}
			if i == int(field.Document) {
				score++
			}
			if score > best {
				best = score
				call = i
				pointer = candidate
			}
		}
	}
	return call, pointer
}

// overruledFailure says why an argument could not be what the model had begun to write.
func (t *turn) overruledFailure(ctx context.Context, call *neutral.Call, pointer, wanted string) failure {
	tool := t.tool(call.Name)
	f := failure{call: call, maxRetries: tool.Retries, detail: overruledValue}
	f.Failure = neutral.Failure{
		Tool: tool.name(), Cause: neutral.Overruled, Pointer: pointer, Message: overruledMessage, Redacted: overruledMessage,
	}
	f.wanted = completed(wanted)
	if f.wanted == nil {
		return f
	}
	// The validator has the words for each keyword.
	for _, problem := range tool.schema.Validate(ctx, withWanted(call.Arguments, failures{f})) {
		if problem.Pointer == pointer && !problem.Undecided {
			why := " began to write " + validate.Shorten(wanted, maxWanted) + ", which is not allowed: " + problem.Message
			f.detail = "you" + why
			if !t.hasRules { // no rule has seen that value
				f.Message = "the model" + why
			}
			break
		}
	}
	return f
}

// completed returns the shortest value that begins with a text, or nil if it finds none.
func completed(start string) *jsonvalue.Value {
	for _, ending := range []string{"", `"`, "5", "]", "}"} {
		if value, err := jsonvalue.Parse(start + ending); err == nil && start != "" {
			return value
		}
	}
	return nil
}

// withWanted returns a call's arguments with what the model wanted in place of each overruled value. A retry shows
// the model those, since it would copy the values that the mask made.
func withWanted(arguments string, failed failures) string {
	parsed, _ := jsonvalue.Parse(arguments)
	changed := false
	for _, f := range failed {
		if value := parsed.Find(f.Pointer); value != nil && f.wanted != nil {
			*value = *f.wanted
			changed = true
		}
	}
	if !changed {
		return arguments
	}
	return parsed.Compact()
}

// reportOverruled is for an accepted attempt. It tells of the overruled arguments that the policy lets through, and of
// calls that could not be watched.
func (t *turn) reportOverruled(a *attempt) {
	if a.unwatched != "" {
		t.config.Unwatched.Inc()
		t.report.Notes = []neutral.Note{{Message: "an overruled argument would not be seen, for want of a receipt: " + a.unwatched}}
	}
	if a.tolerated != nil {
		t.report.Outcome = neutral.Overruled
		t.report.Diagnosis = t.diagnose(a.tolerated[0])
		t.reportFailures(a.tolerated)
	}
}
