package batch

import pb "logitgate/proto/logitgate/v1"

// A feature is an optional part of a sequence, such as its receipt, with state that has to follow the sequence
// through forks, rollbacks and its release. A plain sequence has none, and so its steps call nothing here.
//
// To add one, write its type and its starter in a file of their own, and list the starter below. Code that has more
// work for the feature in a step finds it with featureOf.
type feature interface {
	// fork returns the feature for a copy of the sequence. If the copy replaces the sequence under the same id,
	// the original is dropped without a release, and the copy must take over what it holds.
	fork(replaces bool) feature
	// stage readies the feature for an edit, or refuses it. It changes nothing yet, since another may refuse.
	stage(q *sequence, e edit) error
	// commit makes the edit that was just staged.
	commit(e edit)
	// release is called once, when the sequence is released or another is started under its id.
	release(q *sequence)
}

// starters each give a new sequence one feature, if its Start asks for that. A fork already has those of its parent.
// joinGroup is last, because it may make a group, and so nothing may fail after it.
var starters = []func(*Batch, *sequence, *Start) error{
	(*Batch).startBudget,
	(*Batch).startReceipt,
	(*Batch).joinGroup,
}

// An edit makes a sequence its first keep tokens, then tokens. It is a rollback if the sequence had more than keep.
type edit struct {
	keep         int
	tokens       []int32
	measurements []*pb.Measurement // the caller's, for a receipt
}

// noHooks is embedded by a feature, so that it need write only the hooks that it uses.
type noHooks struct{}

func (noHooks) stage(*sequence, edit) error { return nil }
func (noHooks) commit(edit)                 {}
func (noHooks) release(*sequence)           {}

// featureOf returns the sequence's feature of one type, or nil.
func featureOf[F feature](q *sequence) (none F) {
	for _, f := range q.features {
		if found, ok := f.(F); ok {
			return found
		}
	}
	return none
}
