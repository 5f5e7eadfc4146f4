// Package receipt records where a grammar overruled the model, and by how much. Receipts hold users' text: never
// log them.
//
// # The idea
//
// A constrained output is valid even when the model wanted to say something else. The evidence is in the logits:
// before each token is drawn, the mask blocks some tokens, and the model gave those a certain probability. A Ledger
// notes that probability token by token, and at the end adds it up for each JSON value of the output.
//
// # Terms
//
//   - A position is a point in a sequence at which one token is drawn.
//   - The removed mass of a position is the model's total probability for the tokens that the mask blocks there.
//   - A blocked token counts against a value if it is good JSON, and first breaks the grammar inside that value.
//     So does a comma after the last item that an array may have. Every other blocked token counts as structure, which
//     is usually harmless.
//   - A probe says which tokens to add up at one position. A device carries it out, or a client that has the logits.
//   - A measurement is the outcome: the two masses, each with its likeliest token.
//   - In the receipt, a span is one token's text with its measurement, and a field is one JSON value with the
//     measurements of its positions. A split shows how the model's probability fell on the members of an enum.
//   - A sequence abstains if it ends with no answer because a field's removed mass has passed the threshold.
//
// # An example
//
// The schema is {"enum": ["red", "green"]}, and each token is one byte. The output is "red", in quotes.
//
//	Output   The model wants        Drawn   Structure   Value
//	         " 0.8   ` 0.2          "       0.2         0       ` begins no JSON
//	"        b 0.5   r 0.3   g 0.2  r       0           0.5     "b begins a fine string, but no member
//	"r       e 0.6   o 0.4          e       0           0.4     so does "ro
//	"re      d 1                    d       0           0       and so on, to the stop token
//
// Take the second row. Ledger.Probes asks the grammar where in JSON the output stands: inside a string. The
// ValueIndex lists the tokens that would go on with a string, and those of them that the mask blocks become
// Probe.Values. The device adds up their probability, 0.5, and that of the other blocked tokens, 0. Ledger.Record
// holds the measurement until Ledger.Rewrite brings the token r, and then keeps the two together.
//
// Ledger.Receipt goes through the tokens once more, and finds one field. The model would have left the enum at the
// second position or the third, so the field's removed mass is 1 − (1 − 0.5)(1 − 0.4) = 0.7. With a threshold of 0.6
// the field is flagged, and a sequence that may abstain ends before the e is drawn. The r ruled out "green", so the
// field has a split: 0.3 for "red", and 0.2 for "green". The package's example runs all this.
//
// # Files
//
// ledger.go follows a sequence. probe.go, valueindex.go and fullarray.go say what to measure, and measurement.go holds the
// outcome. write.go makes the receipt, with its fields from outline.go and its splits from split.go.
package receipt
