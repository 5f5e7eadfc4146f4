package structural

import (
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/internal/spec/refusal"
)

// A parameter that may come anywhere doubles the rules of its object, since a grammar has no other way to
// remember that it came. These limits bound the rules. Past them, an order gives way to the next stricter one.
const (
	maxFloating     = 6
	maxArrangements = 512
)

// maxArranged bounds the productions for all the styled objects of a grammar. A short schema can have thousands of
// alternatives, and this refuses it before they are built. The parser would refuse so many anyway.
const maxArranged = 250_000

// A parameter is one entry of an object, as it is written first in the list and as it is written after another.
type parameter struct {
	first, later *cfg.Node
	required     bool
}

// An ending is what may follow the declared parameters, if none of them came and if some did.
type ending struct{ none, some *cfg.Node }

// arrange returns the parameters in the given order, each at most once, and then the ending.
func (l *lowerer) arrange(list []parameter, order normal.Order, end ending) *cfg.Node {
	var required, optional []parameter
	for _, p := range list {
		if p.required {
			required = append(required, p)
		} else {
			optional = append(optional, p)
		}
	}
	fixed, floating := list, []parameter(nil)
	switch {
	case order == normal.AnyOrder && len(list) <= maxFloating:
		fixed = nil
		floating = list
	case order != normal.DeclaredOrder && len(optional) <= maxFloating && (len(required)+1)<<len(optional) <= maxArrangements:
		fixed = required
		floating = optional
	}
	arrangements := (len(fixed) + 1) << len(floating)
	l.arranged += arrangements * (1 + len(floating)/2) // on average, half of the floating ones are still to come
	if l.arranged > maxArranged {
		l.Fail(refusal.TooLarge, nil, "the parameters outside JSON can be arranged in more than %d ways", maxArranged)
		return cfg.Choice()
	}
	if len(floating) == 0 {
		return inOrder(fixed, end)
	}
	return interleave(fixed, floating, end)
}

// inOrder returns the parameters as they are listed.
func inOrder(list []parameter, end ending) *cfg.Node {
	// Going backward, none is the rest of the list if no parameter has come yet, and some is the rest if one has.
	none, some := end.none, end.some
	for _, p := range slices.Backward(list) {
		if p.required {
			none = cfg.Sequence(p.first, some)
			some = cfg.Sequence(p.later, some)
		} else {
			none = cfg.Choice(cfg.Sequence(p.first, some), none)
			some = cfg.Sequence(cfg.Repeat(p.later, 0, 1), some)
		}
	}
	return none
}

// interleave returns all of the fixed parameters in their order, with the floating ones anywhere among them.
func interleave(fixed, floating []parameter, end ending) *cfg.Node {
	// after[used] is what may follow the first few fixed parameters and a subset of the floating ones.
	// afterNext is the same for one more fixed parameter.
	var after, afterNext []*cfg.Node
	for done := len(fixed); done >= 0; done-- {
		afterNext = after
		after = make([]*cfg.Node, 1<<len(floating))
		for used := len(after) - 1; used >= 0; used-- {
			empty := done == 0 && used == 0
			complete := done == len(fixed)
			var choices []*cfg.Node
			if !complete {
				choices = append(choices, cfg.Sequence(fixed[done].entry(empty), afterNext[used]))
			}
			for i, p := range floating {
				if used&(1<<i) == 0 {
					choices = append(choices, cfg.Sequence(p.entry(empty), after[used|1<<i]))
					complete = complete && !p.required
				}
			}
			if complete && empty {
				choices = append(choices, end.none)
			} else if complete {
				choices = append(choices, end.some)
			}
			after[used] = either(choices...)
		}
	}
	return after[0]
}

func (p parameter) entry(isFirst bool) *cfg.Node {
	if isFirst {
		return p.first
	}
	return p.later
}
