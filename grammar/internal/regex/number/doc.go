// Package number describes sets of JSON numbers, and reads their spellings byte by byte with no dead ends.
//
// A range of numbers is regular, but its expression is large, and that of a multiple can be huge. So this package
// builds none. After each byte it asks, in exact decimal arithmetic, whether the digits so far can still become
// a member.
//
// # Terms
//
// A [Set] is the numbers that meet some of JSON Schema's keywords. A spelling is a text that stands for a member.
// A [Prefix] is the start of a spelling, and is a state of the automaton.
//
// A side is the members of one sign, as magnitudes. The first byte of a prefix chooses it.
//
// The grid is a step of which every member with no exponent is a multiple: MultipleOf, 1 for integers, or else the
// last place of the longest fraction.
//
// A cap is the most digits that the integer part or the fraction may have.
//
// The key of a prefix is all that can still matter to what follows it. Package leaf makes one state of the prefixes
// that have one key, whatever their sets.
//
// # An example
//
// Take the integers from 250 to 400 that are multiples of 25. A prefix stands for intervals: "3" could become 3, one
// of 30 to 39, one of 300 to 399, and so on. It is taken if one of those holds a member.
//
//	1     refused: 100 to 199 is below the range, and 1000 to 1999 is above it
//	3     taken: 300 to 399 holds 300
//	33    refused: 330 to 339 is in range, but holds no point of the grid
//	32    taken: 320 to 329 holds 325
//	325   taken, and accepting
//
// # Narrowings
//
// A set's spellings are narrowed, so that no run of digits is endless and no prefix rests on the hope of an exponent:
//
//   - The integer part and the fraction have at most 32 digits each, or more where the set's own constants need them.
//     An exponent has at most 3.
//   - Only a plain range takes an exponent: one with no MultipleOf, NotMultipleOf or Except. The mantissa must be in
//     range too.
//   - A member of Values is spelled plainly, with any trailing zeros, or with an exponent where and as Python writes one.
//
// -0 is zero.
//
// # Files
//
//   - set.go has sets and their algebra
//   - prefix.go follows JSON's syntax, and asks language.go whether an interval holds a member
//   - list.go follows a finite list of spellings
//   - key.go writes the keys of prefixes
//   - effort.go says how much work all that is
package number
