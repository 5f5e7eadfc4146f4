package validate

import (
	"context"
	"slices"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

// maxRepairs bounds the report. A text that needs more has not slipped, and is left as it came.
const maxRepairs = 1000

// A mender mends one text.
type mender struct {
	ctx     context.Context //nolint:containedctx // a mender lives for one call
	schema  *Schema
	hints   Hints
	repairs []Repair
	edited  bool                      // the value is no longer what the text says
	meant   map[*jsonvalue.Value]bool // members that the model meant something by, which must not be dropped
}

// mend returns the mended text, or why none could be read.
func (m *mender) mend(text string) (string, Problems) {
	m.meant = map[*jsonvalue.Value]bool{}
	text = m.unwrap(text)
	text, escaped := mendEscapes(text)
	v, problems := Parse(text)
	if problems != nil {
		return "", problems
	}
	outer := v
	v = m.unwrapCall(v)
	m.reportEscapes(outer, escaped)
	// A value that only its wrapping spoiled is not touched.
	if m.schema.newJudge(m.ctx).problems(v) != nil {
		m.renameAliases(v)
		m.dropInvented(v)
		m.trimLeaks(v)
	}
	if m.edited {
		return v.Compact(), nil
	}
	return text, nil
}

// report notes a repair of v, or of the whole text if that is nil.
func (m *mender) report(kind RepairKind, v *jsonvalue.Value) {
	repair := Repair{Kind: kind}
	if v != nil && len(m.repairs) < maxRepairs {
		repair.Pointer = Shorten(v.Pointer(), maxPointer)
	}
	// A repair of the whole text is listed once.
	if v != nil || !slices.Contains(m.repairs, repair) {
		m.repairs = append(m.repairs, repair)
	}
}

// dropInvented drops the keys that are strays in every possible shape, unless the model seems to mean something by them.
func (m *mender) dropInvented(root *jsonvalue.Value) {
	j := m.schema.newJudge(m.ctx)
	strays := slices.DeleteFunc(j.straysOf(root, j.rootChoices(), possible), func(s stray) bool {
		return m.meant[s.value] || j.looksMeant(s)
	})
	if j.stuck != nil {
		return
	}
	dropped := map[*jsonvalue.Value]bool{}
	for _, s := range strays {
		m.report(InventedKey, s.value)
		dropped[s.value] = true
		m.edited = true
	}
	for v := range values(root) {
		v.Members = slices.DeleteFunc(v.Members, func(member jsonvalue.Member) bool { return dropped[member.Value] })
	}
}

// looksMeant reports whether dropping a stray could lose what the model meant to say: it is a missing key in
// another spelling, or it wraps missing keys.
func (j *judge) looksMeant(s stray) bool {
	spelling := fold(s.key)
	for key := range s.shape.keys() {
		if !j.spend(2) {
			return true
		}
		standsForKey := fold(key) == spelling || j.has(s.value, key)
		if standsForKey && !j.has(s.value.Parent, key) {
			return true
		}
	}
	return false
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold spells old_text, oldText and "Old text" alike.
func fold(key string) string { return strings.ToLower(separators.Replace(key)) }
