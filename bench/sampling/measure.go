package main

import (
	"bytes"
	"errors"
	"math"
	"runtime"
	"sync"
	"time"

	"logitgate/sampler"
)

// measure times reading the logits, and our work on them.
func (t *trial) measure(device sampler.Device, replayed []step, logits []byte) error {
	threadsBefore := runtime.GOMAXPROCS(t.Threads)
	defer runtime.GOMAXPROCS(threadsBefore)
	rowBytes := len(logits) / steps
	width, host := rowBytes/t.format.Size(), make([]byte, t.Batch*rowBytes)
	buffer, err := device.Open(sampler.BufferSpec{Host: host, Rows: t.Batch, Width: width, Stride: width, Type: t.format}, width)
	if err != nil {
		return err
	}
	rows, results := make([]sampler.Row, steps), make([]sampler.Result, steps)
	for i, s := range replayed {
		rows[i] = sampler.Row{Index: i % t.Batch, Mask: s.mask, Temperature: temperature, TopP: topP, Seed: uint64(i)}
	}

	t.read = fastest(host, logits, func(int) { read(host, min(t.Threads, t.Batch)) })
	t.ours = fastest(host, logits, func(batch int) {
		start, end := batch*t.Batch, (batch+1)*t.Batch
		if t.Sample {
			err = errors.Join(err, buffer.Sample(rows[start:end], results[start:end]))
		} else {
			err = errors.Join(err, buffer.Mask(rows[start:end]))
		}
	})
	for _, result := range results {
		err = errors.Join(err, result.Err)
	}
	return errors.Join(err, buffer.Close())
}

// fastest returns the mean microseconds a batch in the best round. Before each batch it writes
// fresh logits, untimed, as a model would.
func fastest(host, logits []byte, work func(batch int)) float64 {
	batches, best := len(logits)/len(host), math.Inf(1)
	for range rounds {
		var spent time.Duration
		for batch := range batches {
			copy(host, logits[batch*len(host):])
			start := time.Now()
			work(batch)
			spent += time.Since(start)
		}
		best = min(best, spent.Seconds()*1e6/float64(batches))
	}
	return best
}

// read passes over the memory with the standard library's vector code.
func read(host []byte, threads int) {
	var others sync.WaitGroup
	share := len(host) / threads
	for i := 1; i < threads; i++ {
		others.Go(func() { runtime.KeepAlive(bytes.Count(host[i*share:][:share], []byte{0})) })
	}
	runtime.KeepAlive(bytes.Count(host[:share], []byte{0}))
	others.Wait()
}
