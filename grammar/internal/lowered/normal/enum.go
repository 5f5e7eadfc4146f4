package normal

import (
	"slices"

	"logitgate/grammar/internal/regex/number"
	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// members is an enum sorted by type. An array or object is given as the keywords that only it satisfies,
// so that intersection and negation need nothing new.
type members struct {
	constants constants
	words     []string
	numbers   []decimal.Decimal
	arrays    []*schema.Arrays
	objects   []*schema.Objects
}

func (n *normalizer) membersOf(values []*jsonvalue.Value) (m members) {
	n.work.Spend(len(values))
	for _, v := range values {
		switch v.Kind {
		case jsonvalue.Null:
			m.constants |= hasNull
		case jsonvalue.False:
			m.constants |= hasFalse
		case jsonvalue.True:
			m.constants |= hasTrue
		case jsonvalue.String:
			m.words = append(m.words, v.Text)
		case jsonvalue.Number:
			value, err := decimal.Parse(v.Text)
			if err != nil {
				n.refuse("enum", refusal.TooLarge, "%v", err)
			}
			m.numbers = append(m.numbers, value)
		case jsonvalue.Array:
			k := &schema.Arrays{MinItems: len(v.Items), MaxItems: len(v.Items)}
			for _, item := range v.Items {
				k.PrefixItems = append(k.PrefixItems, n.constant(item))
			}
			m.arrays = append(m.arrays, k)
		case jsonvalue.Object:
			k := &schema.Objects{Additional: &schema.Schema{}, MaxProperties: Unbounded}
			for _, member := range v.Members {
				k.Properties = append(k.Properties, schema.Named{Name: member.Name, Schema: n.constant(member.Value)})
				k.Required = append(k.Required, member.Name)
			}
			m.objects = append(m.objects, k)
		}
	}
	m.words = sortedSet(m.words)
	slices.SortFunc(m.numbers, decimal.Decimal.Cmp)
	m.numbers = slices.Compact(m.numbers)
	return m
}

func (n *normalizer) constant(v *jsonvalue.Value) *schema.Schema {
	return &schema.Schema{Types: schema.AnyType, Enum: []*jsonvalue.Value{v}}
}

func (n *normalizer) enum(values []*jsonvalue.Value) *shapes {
	defer n.setTesting(n.setTesting(true)) // a listed value declares nothing
	m := n.membersOf(values)
	all := &shapes{constants: m.constants, words: m.words}
	if m.numbers != nil {
		all.numbers = []*number.Set{{Values: m.numbers}}
	}
	for _, k := range m.arrays {
		all.arrays = append(all.arrays, n.arrayOf(k))
	}
	for _, k := range m.objects {
		all.objects = append(all.objects, n.objectOf(k))
	}
	return withoutAnnotations(all)
}

func (n *normalizer) notEnum(values []*jsonvalue.Value) *shapes {
	m := n.membersOf(values)
	all := n.everything
	all.constants &^= m.constants
	if m.words != nil {
		others := n.anyText()
		others.except = m.words
		all.texts = []*text{&others}
	}
	if m.numbers != nil {
		all.numbers = []*number.Set{{Except: m.numbers}}
	}
	for _, k := range m.arrays {
		all.arrays = n.intersectArrays(all.arrays, n.notArray(k))
	}
	for _, k := range m.objects {
		all.objects = n.intersectObjects(all.objects, n.notObject(k))
	}
	return &all
}
