package normal

import (
	"slices"

	"logitgate/grammar/internal/regex/number"
	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// A members holds the values of an enum, sorted by type. An array or object is given as the keywords that only it
// satisfies, so that intersection and negation need nothing new.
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
			n.work.compare(v.Text)
			m.words = append(m.words, v.Text)
		case jsonvalue.Number:
			value, err := decimal.Parse(v.Text)
			if err != nil {
				n.refuse("enum", refusal.TooLarge, "%v", err)
			}
			m.numbers = append(m.numbers, value)
		case jsonvalue.Array:
			keywords := &schema.Arrays{MinItems: len(v.Items), MaxItems: len(v.Items)}
			for _, item := range v.Items {
				keywords.PrefixItems = append(keywords.PrefixItems, constantSchema(item))
			}
			m.arrays = append(m.arrays, keywords)
		case jsonvalue.Object:
			keywords := &schema.Objects{Additional: &schema.Schema{}, MaxProperties: Unbounded}
			for _, member := range v.Members {
				keywords.Properties = append(keywords.Properties, schema.Named{Name: member.Name, Schema: constantSchema(member.Value)})
				keywords.Required = append(keywords.Required, member.Name)
			}
			m.objects = append(m.objects, keywords)
		}
	}
	m.words = sortedSet(m.words)
	slices.SortFunc(m.numbers, decimal.Decimal.Cmp)
	m.numbers = slices.Compact(m.numbers)
	return m
}

// constantSchema returns the schema {"const": v}.
func constantSchema(v *jsonvalue.Value) *schema.Schema {
	return &schema.Schema{Types: schema.AnyType, Enum: []*jsonvalue.Value{v}}
}

// enum returns the shapes of the listed values.
func (n *normalizer) enum(values []*jsonvalue.Value) *shapes {
	// A listed value declares nothing, so it is read as a test.
	wasInTest := n.inTest
	n.inTest = true
	defer func() { n.inTest = wasInTest }()

	m := n.membersOf(values)
	all := &shapes{constants: m.constants, words: m.words}
	if m.numbers != nil {
		all.numbers = []*number.Set{{Values: m.numbers}}
	}
	for _, keywords := range m.arrays {
		all.arrays = append(all.arrays, n.arrayOf(keywords))
	}
	for _, keywords := range m.objects {
		all.objects = append(all.objects, n.objectOf(keywords))
	}
	return withoutAnnotations(all)
}

// notEnum returns the shapes of all values but the listed ones.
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
	for _, keywords := range m.arrays {
		all.arrays = n.intersectArrays(all.arrays, n.notArray(keywords))
	}
	for _, keywords := range m.objects {
		all.objects = n.intersectObjects(all.objects, n.notObject(keywords))
	}
	return &all
}
