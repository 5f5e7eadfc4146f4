package number

import "logitgate/internal/spec/decimal"

// Spend is told of work before it is done, in units of about 10 ns. It may panic to stop that work.
type Spend func(units int)

// machineDigits is the most digits of a step that package decimal divides by without big integers.
const machineDigits = 18

// divisionWork returns what it takes to divide x by a step, or to add them. Most of that goes to reading their digits.
func divisionWork(x, step decimal.Decimal) int {
	scale := max(x.Scale(), step.Scale())
	digits := max(x.Point(), step.Point(), 0) + max(scale, 0)
	if step.Point()+scale <= machineDigits {
		return 6 + digits/3
	}
	return 150 + 4*digits + digits*digits/1500
}

// testWork returns what it takes to divide x by each step of the set.
func (l *language) testWork(x decimal.Decimal) int {
	units := 10 + len(x.Digits())/8
	if !l.gridIsDigit {
		units += divisionWork(x, l.grid)
	}
	for _, step := range l.set.NotMultipleOf {
		units += divisionWork(x, step)
	}
	return units
}

// Work returns what a call of Key or of Accepting takes, in the units of Spend.
func (p Prefix) Work() int {
	units := 10
	for _, s := range p.listed.matches[:min(len(p.listed.matches), maxSpelledOut)] {
		units += 2 + len(s.text)/32
	}
	if p.language != nil {
		units += p.language.testWork(p.mantissa())
	}
	return units
}

// StartWork returns what Start takes, in the units of Spend.
func (a Set) StartWork() int {
	units := 50
	if a.prepared != nil {
		return units
	}
	for _, list := range [][]decimal.Decimal{a.Values, a.Except} {
		for _, x := range list {
			units += 18 + (max(x.Point(), 0)+max(x.Scale(), 0))/2
		}
	}
	for _, b := range []*Bound{a.Min, a.Max} {
		if b != nil && a.MultipleOf != nil {
			units += 4 * divisionWork(b.Value, *a.MultipleOf)
		}
	}
	return units
}
