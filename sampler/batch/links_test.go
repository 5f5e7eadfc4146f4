package batch

import (
	"math"
	"testing"

	pb "logitgate/proto/logitgate/v1"
)

// linkedPair returns two batches with linked sequences 0. The worker's has seen logits at its first token, of which
// the mask removed half. The scheduler's has taken that token, and seen none.
func linkedPair(t *testing.T) (worker, scheduler *Batch) {
	worker, scheduler = newBatch(), newBatch()
	scheduler.Links = worker.Links
	start := under(text)
	start.Receipt = &pb.ReceiptOptions{Link: t.Name()}
	measure(t, worker, Row{Start: start}, `"x`)
	masks(t, scheduler, Row{Start: start, Tokens: spell(`"`)})
	return worker, scheduler
}

// measure masks logits that share all their mass equally between the wanted bytes.
func measure(t *testing.T, b *Batch, row Row, wanted string) {
	t.Helper()
	buffer, logits := newLogits(t, 1)
	for _, token := range spell(wanted) {
		logits[0][token] = 50
	}
	result, err := b.Mask(&Request{Rows: []Row{row}}, buffer)
	if err != nil || result.Rows[0].Err != nil {
		t.Fatal(err, result)
	}
}

func release(t *testing.T, b *Batch, sequence uint64) {
	t.Helper()
	if _, err := b.Masks(&Request{Releases: []uint64{sequence}}); err != nil {
		t.Fatal(err)
	}
}

func expectRemoved(t *testing.T, when string, b *Batch, want float64) {
	t.Helper()
	got := b.Receipt(&pb.ReceiptQuery{}).Structure.GetMass()
	if math.Abs(float64(got)-want) > 1e-6 {
		t.Errorf("%s, the linked receipt has lost a mass of %v, want %v", when, got, want)
	}
}

func TestReleasingAForkKeepsItsParentsFigures(t *testing.T) {
	for name, useFork := range map[string]func(*testing.T, *Batch){
		"an idle fork": func(t *testing.T, b *Batch) {
			masks(t, b, Row{Sequence: 1, Start: &Start{Origin: FromFork}})
		},
		"a fork that measures": func(t *testing.T, b *Batch) {
			measure(t, b, Row{Sequence: 1, Start: &Start{Origin: FromFork}}, `"xyz`)
		},
		"a fork with another link": func(t *testing.T, b *Batch) {
			measure(t, b, Row{Sequence: 1, Start: &Start{Origin: FromFork, Receipt: &pb.ReceiptOptions{Link: "other"}}}, `"xyz`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			worker, scheduler := linkedPair(t)
			expectRemoved(t, "at first", scheduler, .5)
			useFork(t, worker)
			release(t, worker, 1)
			expectRemoved(t, "after the fork's release", scheduler, .5)
			release(t, worker, 0)
			expectRemoved(t, "after the parent's release", scheduler, 0)
		})
	}
}

func TestAForkThatReplacesItsParentTakesOverItsLink(t *testing.T) {
	worker, scheduler := linkedPair(t)
	masks(t, worker, Row{Start: &Start{Origin: FromFork}})
	expectRemoved(t, "after the fork", scheduler, .5)
	worker.Close()
	expectRemoved(t, "after the end", scheduler, 0)
	if len(worker.Links.published) > 0 {
		t.Errorf("%d links outlive their sequences", len(worker.Links.published))
	}
}

func TestBatchesWithLinksOfTheirOwnShareNothing(t *testing.T) {
	_, scheduler := linkedPair(t)
	scheduler.Links = new(Links)
	expectRemoved(t, "with other links", scheduler, 0)
}
