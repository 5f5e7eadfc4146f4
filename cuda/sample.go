package cuda

import (
	"errors"
	"fmt"
	"math"

	"logitgate/cuda/internal/driver"
	"logitgate/sampler"
)

func (b *buffer) Sample(rows []sampler.Row, results []sampler.Result) error {
	if err := b.spec.CheckSample(rows, results, b.vocabulary); err != nil {
		return err
	}
	err := b.device.run(func() error {
		for start := 0; start < len(rows); start += maxBatch {
			end := min(start+maxBatch, len(rows))
			if err := b.samplePart(rows[start:end], results[start:end]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		for i := range results {
			results[i] = sampler.Result{Token: -1, Err: err}
		}
	}
	return err
}

// samplePart draws the rows in one launch, or in halves if the scratch memory cannot grow to hold them all.
// No result depends on the rest of its batch, so halving changes none.
func (b *buffer) samplePart(rows []sampler.Row, results []sampler.Result) error {
	err := b.stageSample(rows)
	full := errors.Is(err, driver.ErrOutOfMemory)
	switch {
	case full && len(rows) == 1:
		results[0] = sampler.Result{Token: -1, Err: sampler.ErrNoMemory}
		return nil
	case full:
		half := len(rows) / 2
		if err := b.samplePart(rows[:half], results[:half]); err != nil {
			return err
		}
		return b.samplePart(rows[half:], results[half:])
	case err != nil:
		return err
	}
	if err := b.finish(b.launchSample); err != nil {
		return err
	}
	return b.collect(rows, results)
}

func (b *buffer) stageSample(rows []sampler.Row) error {
	adjustmentBytes := 0
	for i := range rows {
		if count := len(rows[i].Adjustments); count > 0 {
			adjustmentBytes += sizeOf[sampler.Adjustment](count) + sizeOf[int32](int(b.step.tileCount)+1)
		}
	}
	staged, err := b.begin(len(rows), adjustmentBytes)
	if err != nil {
		return err
	}
	outcomes := viewAs[outcome](b.outcomes.Bytes, len(rows))

	// The rows to scan fill the list from the front, and those with a list of tokens from the back.
	firstListed := len(rows)
	b.step.views = 1
	for i := range rows {
		row := b.options(&rows[i])
		row.outcome = int32(i)
		outcomes[i].status = statusUnwritten
		b.placeAdjustments(&row, rows[i].Adjustments)
		if b.placeList(&row, &rows[i]) {
			firstListed--
			staged[firstListed] = row
		} else {
			b.placeBits(&row, rows[i].Mask)
			staged[b.scanned] = row
			b.scanned++
			b.step.views = max(b.step.views, 1+row.logprobs, viewCount*row.removed)
		}
	}
	return nil
}

// options turns a row's options into the kernel's, in which a filter that can remove nothing is off.
func (b *buffer) options(r *sampler.Row) kernelRow {
	row := kernelRow{logits: b.logits(r.Index)}
	if r.Logprobs {
		row.logprobs = 1
		row.alternatives = int32(r.Alternatives)
	}
	if r.Removed {
		row.removed = 1
	}
	if r.Temperature < sampler.MinTemperature {
		return row
	}
	row.key = randomAt(randomAt(r.Seed, 0), r.Position)
	row.inverseTemperature = 1 / r.Temperature
	row.minPGap = float32(float64(r.Temperature) * math.Log(float64(r.MinP)))
	if r.TopP < 1 {
		row.topP = r.TopP
	}
	if r.TopK < b.vocabulary && (r.Mask == nil || r.TopK < r.Mask.Count()) {
		row.topK = int32(r.TopK)
	}
	return row
}

// randomAt is at(key, n) in the definition of sampler.Row.
func randomAt(key, n uint64) uint64 {
	z := key + (n+1)*0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

// placeList puts the row on the sparse path, if its mask is short and it asks nothing about blocked tokens.
func (b *buffer) placeList(row *kernelRow, r *sampler.Row) bool {
	if r.Mask == nil || r.Removed {
		return false
	}
	tokens, ok := listOf(r.Mask, b.vocabulary)
	if !ok {
		return false
	}
	row.listed = int32(len(tokens))
	content := b.place(&b.lists, bitsBytes(b.vocabulary), row, r.Mask, len(tokens))
	for i := range content {
		content[i] = uint32(tokens[i])
	}
	return true
}

func (b *buffer) placeAdjustments(row *kernelRow, adjustments []sampler.Adjustment) {
	if len(adjustments) == 0 {
		return
	}
	var staged []sampler.Adjustment
	staged, row.adjustments = stage[sampler.Adjustment](&b.staging, len(adjustments))
	copy(staged, adjustments)

	// For each tile, the kernel gets the index of its first adjustment.
	var starts []int32
	starts, row.tileAdjustments = stage[int32](&b.staging, int(b.step.tileCount)+1)
	next := 0
	for tile := range starts {
		for next < len(adjustments) && int(adjustments[next].Token) < tile*tileTokens {
			next++
		}
		starts[tile] = int32(next)
	}
}

func (b *buffer) launchSample() error {
	tiles := int(b.step.tileCount)
	if b.scanned > 0 {
		threads := min(tiles*warpLanes, maxScanThreads)
		grid := driver.Grid{X: ceilDiv(tiles*warpLanes, threads) * int(b.step.views), Y: b.scanned, Threads: threads}
		if err := b.launch(b.device.scanRows, grid); err != nil {
			return err
		}
	}
	// A multiprocessor holds one block of the largest size, or two of half that. No result depends on the size.
	threads := maxDrawThreads
	if b.rows > b.device.context.Multiprocessors {
		threads /= 2
	}
	return b.launch(b.device.drawRows, driver.Grid{X: b.rows, Y: 1, Threads: min(threads, tiles*warpLanes)})
}

// collect hands over the kernel's results, but never a token that the row's mask forbids.
func (b *buffer) collect(rows []sampler.Row, results []sampler.Result) error {
	outcomes := viewAs[outcome](b.outcomes.Bytes, len(rows))
	for i := range rows {
		row := &rows[i]
		from := &outcomes[i]
		to := &results[i]
		*to = sampler.Result{Token: -1, Alternatives: to.Alternatives[:0]}
		token := from.drawn.Token
		switch {
		case from.status == statusNotFinite:
			to.Err = sampler.ErrNotFinite
		case from.status == statusNoToken:
			to.Err = sampler.ErrNoToken
		case from.status != statusDrawn || !b.allows(row, token):
			return fmt.Errorf("the kernel gave logits row %d no allowed token (status %d, token %d)", row.Index, from.status, token)
		default:
			to.Token = token
			to.Logprob = from.drawn.Logprob
			to.Alternatives = append(to.Alternatives, from.alternatives[:from.alternativeCount]...)
			if row.Removed {
				to.RemovedMass = from.removedMass
				to.Blocked = from.blocked
			}
		}
	}
	return nil
}

func (b *buffer) allows(row *sampler.Row, token int32) bool {
	return token >= 0 && int(token) < b.vocabulary && (row.Mask == nil || row.Mask.Has(token))
}
