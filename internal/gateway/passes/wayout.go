package passes

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/gateway/constraint"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
)

// This file gives chosen enums a way out. The prompt and the mask let the model write "shipping" where the schema has
// only "billing" and "bug". The check still has the client's schema, so that value never passes: it ends the turn as an
// abstention with that word.

const (
	noMemberFits = "no member of the enum fits"
	// noneOfThese is in the prompt, and a model may repeat it before its word.
	noneOfThese = "none of these"
)

// A wayOut is an enum that the model may leave.
type wayOut struct {
	pointer string // of its values, with constraint.EveryItem
	members []*jsonvalue.Value
}

// planWaysOut opens the enums that the policy and the request have chosen in a target, whose schema stands at a place.
func (p *Plan) planWaysOut(t *target, at string) (err error) {
	requested := p.request.Options.NoneOfThese.Answer
	if t.tool != nil {
		requested = p.request.Options.NoneOfThese.Tools[t.name()]
	}
	switch {
	case requested != nil && t.schema == nil:
		return neutral.Refuse(neutral.NoneOfTheseAt, "a way out needs a JSON Schema at %s, and a mode other than off", at)
	case requested != nil && t.HasRules():
		return neutral.Forbid(neutral.NoneOfTheseAt, "no rule would see the word, so only the policy can open an enum of %s", at)
	case t.schema == nil || requested == nil && t.NoneOfThese == nil:
		return nil
	}

	opener := constraint.Opener{Root: constraint.Unwrap(t.written), Hint: fmt.Sprintf(wayOutHint, "", "the enum")}
	opener.Admit = func(copied *jsonvalue.Value) bool {
		if err == nil {
			err = p.admitSchema(constraint.LeanText(copied))
		}
		return err == nil
	}
	opened := opener.Root
	for _, pointer := range slices.Concat(t.NoneOfThese, requested) {
		if slices.ContainsFunc(t.waysOut, func(w wayOut) bool { return w.pointer == pointer }) {
			continue
		}
		var members []*jsonvalue.Value
		opened, members = opener.Open(opened, pointer)
		switch {
		case err != nil:
			return err
		case members != nil:
			t.waysOut = append(t.waysOut, wayOut{pointer, members})
			t.opened = opened
		case slices.Contains(requested, pointer):
			return neutral.Refuse(neutral.NoneOfTheseAt, "the schema at %s has no enum for the value at %.128q", at, pointer)
		default:
			p.note(at, fmt.Sprintf("the policy's none_of_these has %.128q, for which this schema has no enum", pointer))
		}
	}
	return nil
}

// checkWaysOut refuses a request that chooses enums of a tool or an answer that it does not have.
func (p *Plan) checkWaysOut() error {
	chosen := p.request.Options.NoneOfThese
	if chosen.Answer != nil && p.answer == nil {
		return neutral.Refuse(neutral.NoneOfTheseAt, "enums of the answer are chosen, but the request has no response schema")
	}
	for name := range chosen.Tools {
		if t := p.tool(name); t == nil || t.tool.Opaque {
			return neutral.Refuse(neutral.NoneOfTheseAt, "%.128q is not among the tools that are functions", name)
		}
	}
	return nil
}

// hasWayOut reports whether there is a target, and the model may write a value of it that the client must not get.
func (t *target) hasWayOut() bool { return t != nil && t.waysOut != nil }

// check is checkSchema for a target that may have ways out. It returns an abstention for each that the model took.
// A word that only spells a member another way is no abstention, and is replaced by the member.
func (t *target) check(ctx context.Context, text string) (checked validate.Result, abstentions failures) {
	checked = t.checkSchema(ctx, text)
	if !t.hasWayOut() || checked.Problems == nil || checked.Problems[0].Undecided {
		return checked, nil
	}
	value, _ := validate.Parse(checked.Text) // a text that is not JSON has no strings
	var respelled []validate.Repair
	for _, way := range t.waysOut {
		eachString(value, "", slices.Collect(jsontext.Pointer(way.pointer).Tokens()), func(pointer string, written *jsonvalue.Value) {
			// Another branch of the schema may take any string there.
			isInvalid := func(p validate.Problem) bool { return jsontext.Pointer(p.Pointer).Contains(jsontext.Pointer(pointer)) }
			isMember := func(member *jsonvalue.Value) bool { return jsonvalue.Equal(member, written) }
			if ctx.Err() != nil || !slices.ContainsFunc(checked.Problems, isInvalid) || slices.ContainsFunc(way.members, isMember) {
				return
			}
			word := ownWord(written.Text)
			if member := way.spelledAs(word); member != nil {
				*written = *member
				respelled = append(respelled, validate.Repair{Kind: validate.MemberSpelling, Pointer: pointer})
			} else if len(abstentions) < maxOverruled {
				abstentions = append(abstentions, t.abstention(pointer, word))
			}
		})
	}
	if respelled != nil {
		checked.Text = value.Compact()
		checked.Repairs = append(checked.Repairs, respelled...)
		checked.Problems = t.schema.Validate(ctx, checked.Text)
	}
	return checked, abstentions
}

// eachString visits the strings that a path leads to from a value, which stands at a pointer.
func eachString(v *jsonvalue.Value, pointer string, path []string, visit func(string, *jsonvalue.Value)) {
	switch {
	case len(path) == 0:
		if v.Is(jsonvalue.String) {
			visit(pointer, v)
		}
	case path[0] == constraint.EveryItem && v.Is(jsonvalue.Array):
		for i, item := range v.Items {
			eachString(item, jsonvalue.PointerTo(pointer, strconv.Itoa(i)), path[1:], visit)
		}
	default:
		eachString(v.Get(path[0]), jsonvalue.PointerTo(pointer, path[0]), path[1:], visit)
	}
}

// ownWord returns "shipping" for both "none of these: shipping" and "shipping".
func ownWord(written string) string {
	if n := len(noneOfThese); len(written) >= n && strings.EqualFold(written[:n], noneOfThese) {
		written = strings.TrimLeft(written[n:], ":")
	}
	return validate.Shorten(strings.TrimSpace(written), constraint.MaxWord)
}

// spelledAs returns the one member that differs from a word only in case, and in what parts its words. Other signs
// count, since C++ is not C.
func (w wayOut) spelledAs(word string) (found *jsonvalue.Value) {
	spelling := func(text string) string {
		isGap := func(r rune) bool { return r == '_' || unicode.IsSpace(r) }
		return strings.Join(strings.FieldsFunc(strings.ToLower(text), isGap), " ")
	}
	word = spelling(word)
	for _, member := range w.members {
		if word == "" || spelling(member.AsString()) != word {
			continue
		}
		if found != nil && !jsonvalue.Equal(found, member) {
			return nil
		}
		found = member
	}
	return found
}

// abstention allows no retry, which could only force a member.
func (t *target) abstention(pointer, word string) failure {
	message := noMemberFits
	if word != "" {
		message += "; the model's own word is " + strconv.Quote(word)
	}
	return failure{Failure: neutral.Failure{
		Tool: t.name(), Cause: neutral.Abstained, Code: neutral.CodeNoneOfThese, Pointer: pointer, Word: word,
		Message: message, Redacted: noMemberFits,
	}}
}
