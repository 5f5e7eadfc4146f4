package batch

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"logitgate/grammar"
	"logitgate/internal/receipt"
	"logitgate/internal/spec/receiptoptions"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

// ErrAbstained fails the row of a sequence that has passed its receipt's threshold. Its tokens were taken.
var ErrAbstained = errors.New("abstained: the mask removed more of a value than the receipt's threshold allows")

// A Probe tells a caller that masks its own logits what to measure at one position, for a sequence's receipt.
type Probe struct {
	Position int
	receipt.Probe
}

// Receipt returns a sequence's receipt as it stands, or an empty one if there is no such sequence or it keeps none.
// Tokens that the query adds and the sequence cannot take make it a failed one. The caller may have measured them.
func (b *Batch) Receipt(query *pb.ReceiptQuery, measured ...*pb.Measurement) *pb.Receipt {
	q := b.sequences[query.Sequence]
	if q == nil || q.ledger == nil {
		return new(pb.Receipt)
	}
	if query.Keep != nil && q.rewrite(int(*query.Keep), query.Tokens, measured...) != nil {
		q.ledger.Failed = true
	}
	return q.receipt()
}

// Close releases every sequence.
func (b *Batch) Close() {
	for id := range b.sequences {
		b.release(id)
	}
}

func (q *sequence) receipt() *pb.Receipt {
	return q.ledger.Linked(q.isStop).Receipt(q.history.state.matcher.ForceClosed())
}

func (b *Batch) release(id uint64) {
	b.file(b.sequences[id])
	delete(b.sequences, id)
}

// file hands over the receipt of a sequence, which may be nil, that has come to its end.
func (b *Batch) file(q *sequence) {
	if q == nil || q.ledger == nil {
		return
	}
	if o := q.ledger.Options; b.OnReceipt != nil && (o.RequestId != "" || o.SchemaName != "") {
		b.OnReceipt(q.receipt())
	}
	q.ledger.Close()
}

func (b *Batch) newLedger(g *grammar.Grammar, start *Start) *receipt.Ledger {
	if start.Receipt == nil {
		return nil
	}
	if b.lexicon == nil {
		b.lexicon = receipt.NewLexicon(b.tokens.vocabulary)
	}
	return receipt.NewLedger(b.lexicon, g, start.Grammar, start.Prompt)
}

// ownLedger parts a new sequence's ledger from its parent's, and gives it the options, if there are any.
func (q *sequence) ownLedger(options *pb.ReceiptOptions) error {
	if q.ledger != nil {
		q.ledger = new(*q.ledger)
	}
	if options == nil {
		return nil
	}
	if q.ledger == nil {
		return fmt.Errorf("%w: a receipt needs a start from a grammar, or a fork of a sequence that keeps one", ErrInvalid)
	}
	if err := receiptoptions.Check(options); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	q.ledger.Options = proto.CloneOf(options)
	return nil
}

func (q *sequence) rewriteLedger(keep int, tokens []int32, measured []*pb.Measurement) error {
	if keep+len(tokens) > receipt.MaxTokens {
		return fmt.Errorf("%w: a sequence that keeps a receipt may have %d tokens", ErrLimit, receipt.MaxTokens)
	}
	measurements, err := q.ledger.ReadMeasurements(measured)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return q.ledger.Rewrite(keep, tokens, measurements, q.isStop)
}

// weigh has the device measure the positions of the sequences that keep receipts, before anything is masked or
// drawn. Without logits it leaves the measuring to the caller, and holds abstained sequences to their end.
func (b *Batch) weigh(request *Request, logits sampler.Buffer) error {
	if b.lexicon == nil || !slices.ContainsFunc(b.rows, func(r row) bool { return r.keepsReceipt() }) {
		return nil
	}
	if logits == nil {
		b.eachRow(func(_ *Batch, r *row) error { return r.record(nil) })
		if request.WantProbes {
			b.listProbes()
		}
		return nil
	}
	b.eachRow((*Batch).planDeviceRows)
	var probes []sampler.Row
	for i := range b.rows {
		r := &b.rows[i]
		r.firstProbe = len(probes)
		for j, deviceRows := range r.probeRows {
			for _, deviceRow := range deviceRows {
				deviceRow.Index = b.deviceRow(request, r.first+j).Index
				probes = append(probes, deviceRow)
			}
		}
	}
	results := make([]sampler.Result, len(probes))
	if len(probes) > 0 {
		if err := logits.Sample(probes, results); err != nil {
			return err
		}
	}
	b.eachRow(func(_ *Batch, r *row) error { return r.record(results[r.firstProbe:]) })
	return nil
}

func (r *row) keepsReceipt() bool { return r.sequence != nil && r.sequence.ledger != nil }

func (b *Batch) planProbes(r *row) (err error) {
	if q := r.sequence; q.ledger != nil {
		r.probes, err = q.ledger.Probes(r.Drafts[:r.AcceptedDrafts], b.result.Masks[r.first:], q.isStop)
	}
	return err
}

func (b *Batch) planDeviceRows(r *row) error {
	if err := b.planProbes(r); err != nil {
		return err
	}
	for _, probe := range r.probes {
		r.probeRows = append(r.probeRows, probe.Rows(b.tokens.size))
	}
	return nil
}

func (b *Batch) listProbes() {
	b.eachRow((*Batch).planProbes)
	for i := range b.rows {
		r := &b.rows[i]
		for j, probe := range r.probes {
			b.result.Probes = append(b.result.Probes, Probe{Position: r.first + j, Probe: probe})
		}
	}
}

func (r *row) record(results []sampler.Result) error {
	ledger := r.sequence.ledger
	if ledger == nil {
		return nil
	}
	if len(r.probes) > 0 {
		if err := ledger.Record(r.Drafts[:r.AcceptedDrafts], r.probes, results); err != nil {
			return err
		}
	}
	if ledger.Abstains() {
		return ErrAbstained
	}
	return nil
}

// refuseDrafts fails the rows in which an engine could accept a whole answer past the point at which to abstain.
// A caller that measures for itself asks before it accepts any, so its rows may have drafts.
func (b *Batch) refuseDrafts() {
	if b.lexicon == nil {
		return
	}
	b.eachRow(func(_ *Batch, r *row) error {
		if r.keepsReceipt() && r.sequence.ledger.Options.Abstain && len(r.Drafts) > 0 {
			return fmt.Errorf("%w: a sequence that may abstain takes no draft tokens", ErrInvalid)
		}
		return nil
	})
}

// noteFailures tells the ledgers how their rows came out.
func (b *Batch) noteFailures() {
	if b.lexicon == nil {
		return
	}
	for i := range b.rows {
		if r := &b.rows[i]; r.keepsReceipt() {
			r.sequence.ledger.Failed = r.Err != nil
		}
	}
}
