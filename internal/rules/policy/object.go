package policy

import (
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"logitgate/internal/spec/jsonvalue"
)

// An object is a JSON object as a rule sees it. Looking up "limit" is an error if it has "Limit", since a tool
// whose decoder ignores case, as Go's does, would then use a value that the rule has not seen.
type object struct {
	traits.Mapper
	spellings map[string][]string // the keys, by their folded form
}

func spellingsOf(v *jsonvalue.Value) map[string][]string {
	spellings := make(map[string][]string, len(v.Members))
	for _, member := range v.Members {
		folded := foldCase(member.Name)
		spellings[folded] = append(spellings[folded], member.Name)
	}
	return spellings
}

func foldCase(key string) string { return strings.ToLower(strings.ToUpper(key)) }

// misspelling returns an error if the object has a key in another case, and otherwise nil.
func (o object) misspelling(key ref.Val) ref.Val {
	name, isString := key.(types.String)
	if !isString {
		return nil
	}
	for _, spelling := range o.spellings[foldCase(string(name))] {
		if spelling != string(name) {
			return types.NewErr("the key %.40q could be taken for %.40q", spelling, string(name))
		}
	}
	return nil
}

func (o object) Find(key ref.Val) (ref.Val, bool) {
	if err := o.misspelling(key); err != nil {
		return err, false
	}
	return o.Mapper.Find(key)
}

func (o object) Get(key ref.Val) ref.Val {
	if err := o.misspelling(key); err != nil {
		return err
	}
	return o.Mapper.Get(key)
}

func (o object) Contains(key ref.Val) ref.Val {
	if err := o.misspelling(key); err != nil {
		return err
	}
	return o.Mapper.Contains(key)
}

// IsZeroValue is what optional.ofNonZeroValue asks of a map.
func (o object) IsZeroValue() bool { return len(o.spellings) == 0 }
