// Package explain shows receipts to people, as terminal text or as a page.
//
// A receipt says how much of the model's probability, its mass, the masks removed at each token. Parse finds the receipts
// in some JSON (read.go). Each becomes a view, which has chosen and worded what is shown (view.go), so that WriteText
// and WritePage only lay it out. All text in a receipt may be a model's, and is shown as text.
package explain
