package number

// Longest returns an upper bound on the bytes in a spelling of a member.
func (a Set) Longest() int {
	whole, fraction := a.caps(minDigitCap)
	return len("-.e+") + whole + fraction + maxExponentDigits
}
