package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	mebibyte = 1 << 20
	// settleTimeout is how long a server may take to let go of a client that has gone, on a busy machine.
	settleTimeout = time.Minute
)

// A resource is something that a server must give back.
type resource int

const (
	heldDescriptors resource = iota
	heldMappings
	heldGoroutines
	heldStreams
	heldSequences
	heldBuffers
	heldClientSlots
	heldDeviceSlots
	heldClaims
	resourceCount
)

var resources = [resourceCount]struct{ name, metric string }{
	heldDescriptors: {name: "Descriptors"},
	heldMappings:    {name: "Shared mappings"},
	heldGoroutines:  {"Goroutines", "go_goroutines"},
	heldStreams:     {"Streams", "logitgate_streams"},
	heldSequences:   {"Sequences", "logitgate_sequences"},
	heldBuffers:     {"Buffers", "logitgate_buffers"},
	heldClientSlots: {"Client slots", `logitgate_slots_held{table="client"}`},
	heldDeviceSlots: {"Device slots", `logitgate_slots_held{table="device"}`},
	heldClaims:      {"Claimed bytes", "logitgate_claimed_bytes"},
}

// A reading is what a server holds at one moment.
type reading struct {
	held [resourceCount]float64
	// In MiB: the heap after a collection, and what the stores say that they hold of it.
	heap, stored float64
	// In MiB: what is resident and neither Go's nor a file's, such as the memory of the CUDA driver.
	foreign float64
	profile []byte // of the heap, for go tool pprof
}

func (r reading) holdsNoMoreThan(other reading) bool {
	for i := range r.held {
		if r.held[i] > other.held[i] {
			return false
		}
	}
	return true
}

// readSettled returns the first reading that has settled, or else the last, for the report to judge.
func (s *server) readSettled(ctx context.Context, settled func(reading) bool) (now reading, err error) {
	deadline := time.Now().Add(settleTimeout)
	waitErr := await(ctx, func() bool {
		now, err = s.read(ctx)
		return err != nil || settled(now) || time.Now().After(deadline)
	})
	return now, errors.Join(err, waitErr)
}

func (s *server) read(ctx context.Context) (r reading, err error) {
	for range 2 { // the second collection empties the pools
		r.profile, err = s.get(ctx, "/debug/pprof/heap?gc=1")
		if err != nil {
			return r, err
		}
	}
	metrics, metricsErr := s.get(ctx, "/metrics")
	status, statusErr := os.ReadFile(s.proc("status"))
	maps, mapsErr := os.ReadFile(s.proc("maps"))
	descriptors, descriptorsErr := os.ReadDir(s.proc("fd"))
	if err := errors.Join(metricsErr, statusErr, mapsErr, descriptorsErr); err != nil {
		return r, err
	}

	value := func(text []byte, name string) float64 {
		number, missing := numberAfter(string(text), name)
		err = errors.Join(err, missing)
		return number
	}
	r.held[heldDescriptors] = float64(len(descriptors))
	// Logits files and the emulated GPU's memory are both mapped shared. The heap and the threads' stacks are not.
	r.held[heldMappings] = float64(strings.Count(string(maps), " rw-s "))
	if s.socket == "" { // a gateway, which has no other resources
		r.held[heldGoroutines] = value(metrics, resources[heldGoroutines].metric)
		r.held[heldClaims] = value(metrics, "logitgate_gateway_request_bytes")
		return r, err
	}
	for i, resource := range resources {
		if resource.metric != "" {
			r.held[i] = value(metrics, resource.metric)
		}
	}
	r.heap = value(metrics, `logitgate_memory_bytes{store="heap"}`) / mebibyte
	r.stored = value(metrics, "logitgate_memory_bytes")/mebibyte - r.heap
	ofGo := value(metrics, "go_memstats_sys_bytes") - value(metrics, "go_memstats_heap_released_bytes")
	r.foreign = max(value(status, "RssAnon:")/1024-ofGo/mebibyte, 0)
	return r, err
}

// numberAfter returns the second field of the line whose first is the name. For a metric, it adds up all its labels.
func numberAfter(text, name string) (sum float64, err error) {
	err = fmt.Errorf("the server reports no %s", name)
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[0] != name && !strings.HasPrefix(fields[0], name+"{") {
			continue
		}
		var number float64
		number, err = strconv.ParseFloat(fields[1], 64)
		if err != nil {
			return 0, err
		}
		sum += number
	}
	return sum, err
}

// get uses the same connection each time, so every reading counts one for itself.
func (s *server) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.metrics+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return body, err
}
