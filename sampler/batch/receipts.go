package batch

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"logitgate/grammar"
	"logitgate/internal/spec/receiptoptions"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/internal/receipt"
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
	rec := recorderOf(q)
	if rec == nil {
		return new(pb.Receipt)
	}
	if query.Keep != nil {
		q.effort.begin(grammar.StepWork)
		if q.plan() != nil || q.rewrite(edit{keep: int(*query.Keep), tokens: query.Tokens, measurements: measured}) != nil {
			rec.ledger.Failed = true
		}
	}
	return rec.receipt(q)
}

// A recorder is the feature of a sequence that keeps a receipt.
type recorder struct {
	batch  *Batch
	ledger receipt.Ledger
	staged receipt.Ledger // the ledger after the edit in progress

	publication *publication
	hasMeasured bool // under a link, so it has no use for another sequence's measurements
}

// recorderOf returns nil if there is no sequence, or it keeps no receipt.
func recorderOf(q *sequence) *recorder {
	if q == nil {
		return nil
	}
	return featureOf[*recorder](q)
}

func (b *Batch) startReceipt(q *sequence, start *Start) error {
	if start.Receipt == nil {
		return nil
	}
	if start.Origin == FromGrammar {
		if b.valueIndex == nil {
			b.valueIndex = b.Links.valueIndex(b.tokens.vocabulary)
		}
		ledger := receipt.NewLedger(b.valueIndex, q.grammar, q.grammarID, q.history.state.matcher)
		q.features = append(q.features, &recorder{batch: b, ledger: ledger, publication: new(publication)})
	}
	rec := recorderOf(q)
	if rec == nil {
		return fmt.Errorf("%w: a receipt needs a start from a grammar, or a fork of a sequence that keeps one", ErrInvalid)
	}
	if err := receiptoptions.Check(start.Receipt); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	rec.ledger.Options = proto.CloneOf(start.Receipt)
	q.receiptBytes = receipt.TokenBytes
	return nil
}

// metered returns the ledger, charging the sequence. A fork's still has the meter of its parent.
func (rec *recorder) metered(q *sequence) *receipt.Ledger {
	rec.ledger.Meter = &q.effort.meter
	return &rec.ledger
}

func (rec *recorder) fork(replaces bool) feature {
	child := *rec
	if !replaces {
		child.publication = new(publication) // the parent's is the parent's to withdraw
	}
	return &child
}

func (rec *recorder) stage(q *sequence, e edit) error {
	if e.keep+len(e.tokens) > receipt.MaxTokens {
		return fmt.Errorf("%w: a sequence that keeps a receipt may have %d tokens", ErrLimit, receipt.MaxTokens)
	}
	measurements, err := rec.ledger.ReadMeasurements(e.measurements)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	rec.staged = *rec.metered(q)
	return rec.staged.Rewrite(e.keep, e.tokens, measurements, q.isStop)
}

func (rec *recorder) commit(edit) { rec.ledger = rec.staged }

func (rec *recorder) release(q *sequence) {
	options := rec.ledger.Options
	if rec.batch.OnReceipt != nil && (options.RequestId != "" || options.SchemaName != "") {
		rec.batch.OnReceipt(rec.receipt(q))
	}
	rec.batch.Links.withdraw(rec.publication)
}

func (rec *recorder) linkKey(q *sequence) linkKey {
	return linkKey{link: rec.ledger.Options.Link, grammarID: q.grammarID, vocabulary: q.vocabulary}
}

// receipt writes the sequence's receipt, with the measurements of a linked sequence if it has none of its own.
func (rec *recorder) receipt(q *sequence) *pb.Receipt {
	// Writing goes over the tokens once more, or twice with a link.
	q.effort.begin(grammar.StepWork + 2*q.history.length()*stagingWork*tokenWork)
	ledger := rec.metered(q)
	if ledger.Options.Link != "" && !rec.hasMeasured {
		if linked, ok := rec.batch.Links.latest(rec.linkKey(q)); ok {
			ledger = ledger.WithMeasurementsOf(linked, q.isStop)
		}
	}
	return ledger.Receipt(q.metered(&q.history.state).ForceClosed())
}

// publish offers the ledger, which has just taken new measurements, to the sequences that are linked to this one.
func (rec *recorder) publish(q *sequence) {
	rec.hasMeasured = rec.ledger.Options.Link != ""
	if rec.hasMeasured {
		rec.batch.Links.publish(rec.publication, rec.linkKey(q), rec.ledger)
	} else {
		rec.batch.Links.withdraw(rec.publication) // it may have taken one over from its parent
	}
}

// The rest of this file is the part that receipts have in a step.

// rowProbes is what one row measures in a step.
type rowProbes struct {
	probes      []receipt.Probe // per position
	deviceRows  [][]sampler.Row // per position, when the device measures
	firstResult int             // in the results of all the step's probes
}

// mayHaveReceipts is false until a sequence asks for one, which spares most batches every look at their rows.
func (b *Batch) mayHaveReceipts() bool { return b.valueIndex != nil }

// refuseDrafts fails the rows in which an engine could accept a whole answer past the point at which to abstain.
// A caller that measures for itself asks before it accepts any, so its rows may have drafts.
func (b *Batch) refuseDrafts() {
	if !b.mayHaveReceipts() {
		return
	}
	b.eachRow(func(_ *Batch, r *row) error {
		if rec := recorderOf(r.sequence); rec != nil && rec.ledger.Options.Abstain && len(r.Drafts) > 0 {
			return fmt.Errorf("%w: a sequence that may abstain takes no draft tokens", ErrInvalid)
		}
		return nil
	})
}

// measureReceipts has the device measure the positions of the sequences that keep receipts, before anything is masked
// or drawn. Without logits it leaves the measuring to the caller. Either way it fails the rows that abstain.
func (b *Batch) measureReceipts(request *Request, logits sampler.Buffer) error {
	keepsReceipt := func(r row) bool { return recorderOf(r.sequence) != nil }
	if !b.mayHaveReceipts() || !slices.ContainsFunc(b.rows, keepsReceipt) {
		return nil
	}
	if logits == nil {
		b.eachRow((*Batch).checkAbstention)
		if request.WantProbes {
			b.listProbes()
		}
		return nil
	}

	b.eachRow((*Batch).planDeviceRows)
	deviceRows := b.gatherProbeRows(request)
	results := make([]sampler.Result, len(deviceRows))
	if len(deviceRows) > 0 {
		if err := logits.Sample(deviceRows, results); err != nil {
			return err
		}
	}
	b.eachRow(func(b *Batch, r *row) error {
		if err := r.record(results[r.receipt.firstResult:]); err != nil {
			return err
		}
		return b.checkAbstention(r)
	})
	return nil
}

func (b *Batch) planProbes(r *row) (err error) {
	if rec := recorderOf(r.sequence); rec != nil {
		r.receipt.probes, err = rec.metered(r.sequence).Probes(r.Drafts[:r.AcceptedDrafts], b.result.Masks[r.first:], r.sequence.isStop)
	}
	return err
}

// listProbes puts the step's probes in its result, for a caller that measures for itself.
func (b *Batch) listProbes() {
	for i := range b.rows {
		r := &b.rows[i]
		if r.Err != nil {
			continue
		}
		for j, probe := range r.receipt.probes {
			if !probe.Skip {
				b.result.Probes = append(b.result.Probes, Probe{Position: r.first + j, Probe: probe})
			}
		}
	}
}

func (b *Batch) planDeviceRows(r *row) error {
	for _, probe := range r.receipt.probes {
		r.receipt.deviceRows = append(r.receipt.deviceRows, probe.Rows(b.tokens.size))
	}
	return nil
}

// gatherProbeRows joins the planned device rows into one call, and points each at its position's logits.
func (b *Batch) gatherProbeRows(request *Request) (gathered []sampler.Row) {
	for i := range b.rows {
		r := &b.rows[i]
		r.receipt.firstResult = len(gathered)
		for j, ofPosition := range r.receipt.deviceRows {
			for _, deviceRow := range ofPosition {
				deviceRow.Index = request.bufferRow(r.first + j)
				gathered = append(gathered, deviceRow)
			}
		}
	}
	return gathered
}

// record gives the row's ledger the results of its probes, if it has any.
func (r *row) record(results []sampler.Result) error {
	if len(r.receipt.probes) == 0 {
		return nil
	}
	rec := recorderOf(r.sequence)
	if err := rec.ledger.Record(r.Drafts[:r.AcceptedDrafts], r.receipt.probes, results); err != nil {
		return err
	}
	rec.publish(r.sequence)
	return nil
}

func (b *Batch) checkAbstention(r *row) error {
	if rec := recorderOf(r.sequence); rec != nil && rec.ledger.Abstains() {
		return ErrAbstained
	}
	return nil
}

// noteFailures tells the ledgers how their rows came out.
func (b *Batch) noteFailures() {
	if !b.mayHaveReceipts() {
		return
	}
	for i := range b.rows {
		r := &b.rows[i]
		if rec := recorderOf(r.sequence); rec != nil {
			rec.ledger.Failed = r.State == Failed
		}
	}
}
