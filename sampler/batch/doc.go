// Package batch steps the sequences of one engine loop: it advances each through its grammar, and has a
// device mask or sample their logits. It lies apart from package sampler so that a device needs no grammar.
//
// # Terms
//
//   - A sequence is the tokens generated for one request. The caller names it by a number of its own choice.
//   - A step is one call of Masks, Mask or Sample, for one forward pass of the model.
//   - A row is one sequence's part in a step. It says what the sequence is: its first Keep tokens, then Tokens.
//     So going on, rolling back and replaying after a restart are all the same operation.
//   - A draft is a token that a speculative decoder proposes. It gets a mask, but does not join the sequence.
//   - A position is a point that needs a mask. A row has one after its sequence, and one more after each draft.
//
// # An example
//
// Sequence 7 follows a schema for a list of integers, and holds the tokens [ and 1. A step has the row
//
//	Row{Sequence: 7, Keep: 1, Tokens: "2", Drafts: ",x"}
//
// The step first applies its releases and starts, and finds each row's sequence (bind). It rolls sequence 7 back to [
// and adds 2 (sequence.rewrite). It finds the masks after [2 and after [2, and sees that x is not allowed (findMasks).
// So the row has three positions and one accepted draft, and its last mask repeats the one before. Masks ends there.
// Mask also has the device apply the masks, and Sample has it draw a token at each position. A row that fails on the
// way gets an error and empty masks, and the other rows go on.
//
// # Limits
//
// No row may take much of a step's time or of the process's memory. Each sequence's work is metered (effort.go), and
// the costly rows of a step share one limit (costly.go), unless they may wait for their masks (waiting.go). A sequence
// claims its memory from the batch's owner as it grows (memory.go).
//
// # Optional features
//
// A sequence may also have a token budget (budget.go), keep a receipt (receipts.go, links.go), get proposals
// (proposals.go), or belong to an aligned group (groups.go, aligned.go). They follow its forks, rollbacks and release
// through the hooks of feature.go, which says how to add another.
package batch
