package receipts

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	pb "logitgate/proto/logitgate/v1"
)

func TestReceiptsAreKeptBrieflyWithinABudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(prometheus.NewRegistry())
		count := func(id string) int {
			response, _ := s.GetReceipts(t.Context(), &pb.GetReceiptsRequest{RequestId: id})
			return len(response.GetReceipts())
		}
		for _, id := range []string{"a", "b", "b", "c"} {
			s.Add(&pb.Receipt{RequestId: id, Spans: []*pb.Span{{Text: strings.Repeat("x", keepBytes/4)}}})
		}
		if count("a") != 0 || count("b") != 2 || count("c") != 1 {
			t.Errorf("kept %d, %d and %d", count("a"), count("b"), count("c"))
		}
		time.Sleep(keepFor + time.Second)
		if count("c") != 0 || s.store.bytes != 0 || len(s.store.byRequest) != 0 {
			t.Errorf("%d bytes outlived their time", s.store.bytes)
		}
	})
}

func TestSchemaLabelsAreBounded(t *testing.T) {
	registry := prometheus.NewRegistry()
	s := New(registry)
	for i := range maxSchemas + 10 {
		s.Add(&pb.Receipt{
			SchemaName: fmt.Sprint("s", i), Ending: pb.Ending_ENDING_FINISHED, Tokens: 1,
			Values: &pb.Removed{Mass: .5}, Fields: []*pb.Field{{Flagged: true}},
		})
	}
	families, err := registry.Gather()
	if err != nil || len(families) != 3 {
		t.Fatal(len(families), err)
	}
	for _, family := range families[1:] { // the counters
		if series := family.Metric; len(series) != maxSchemas+1 || series[0].Counter.GetValue() != 10 {
			t.Errorf("%s has %d series, and first %v", family.GetName(), len(series), series[0])
		}
	}
	if values := families[0].Metric[maxSchemas+1].Histogram; values.GetSampleSum() != 5 {
		t.Errorf("the other schemas' values are %v", values)
	}
}
