package client_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/client"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/sidecar/server/servertest"
)

func dialBare(t *testing.T, config server.Config) (*client.Client, *servertest.Sidecar) {
	sidecar := servertest.StartBare(config)
	t.Cleanup(sidecar.Stop)
	c := must(client.Dial(t.Context(), sidecar.Address, ""))
	t.Cleanup(func() { _ = c.Close() })
	return c, sidecar
}

// sampleWord samples a word's only output in a shared buffer, and returns its tokens.
func sampleWord(t *testing.T, c *client.Client, stream *client.Stream, word string) []int32 {
	t.Helper()
	sequence := stream.Start(must(c.Compile(t.Context(), client.Regex(word))), client.Options{})
	layout := client.Layout{Rows: 1, Width: c.Info().VocabularySize, Type: client.Float32}
	logits := must(stream.NewSharedBuffer(t.Context(), layout))
	for {
		result := must(stream.Sample(t.Context(), logits, sequence))[0]
		if result.Err != nil {
			t.Fatal(result.Err)
		}
		if result.Finished {
			return sequence.Tokens()
		}
	}
}

func TestVocabulariesKeepTheirOwnTokensAndStops(t *testing.T) {
	otherStop := servertest.Letters(0)
	otherStop.StopTokens = []int32{0}
	for _, noStepChannel := range []bool{false, true} {
		bare, _ := dialBare(t, server.Config{NoStepChannel: noStepChannel})
		for _, test := range []struct {
			vocabulary *client.Vocabulary
			want       []int32
		}{
			{servertest.Letters(0), []int32{'o', 'k', 256}},
			{servertest.Letters(100), []int32{100 + 'o', 100 + 'k', 356}},
			{otherStop, []int32{'o', 'k', 0}},
		} {
			c := must(bare.AddVocabulary(t.Context(), test.vocabulary))
			stream := must(c.Open(t.Context()))
			if got := sampleWord(t, c, stream, "ok"); !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
			t.Cleanup(func() { _ = stream.Close() })
		}
	}
}

func TestACallWithNoNameGetsOnlyTheFirstVocabulary(t *testing.T) {
	bare, _ := dialBare(t, server.Config{Limits: limits.Limits{Vocabularies: 1}})
	if _, err := bare.Open(t.Context()); !errors.Is(err, client.ErrNoVocabulary) {
		t.Errorf("with none, Open gives %v", err)
	}
	must(bare.AddVocabulary(t.Context(), servertest.Letters(0)))
	must(bare.Compile(t.Context(), client.Regex("a")))

	must(bare.AddVocabulary(t.Context(), servertest.Letters(1))) // in place of the first
	if _, err := bare.Compile(t.Context(), client.Regex("a")); status.Code(err) != codes.FailedPrecondition {
		t.Errorf("after another, Compile gives %v", err)
	}
}

func TestAnUnusedVocabularyIsEvictedAndAddedAgain(t *testing.T) {
	bare, _ := dialBare(t, server.Config{Limits: limits.Limits{Vocabularies: 1}})
	first := must(bare.AddVocabulary(t.Context(), servertest.Letters(0)))
	borrowed := must(bare.UseVocabulary(t.Context(), first.Info().Vocabularies[0]))
	must(bare.AddVocabulary(t.Context(), servertest.Letters(1)))
	if _, err := borrowed.Compile(t.Context(), client.Regex("a")); status.Code(err) != codes.NotFound {
		t.Errorf("an evicted vocabulary gives %v", err)
	}

	stream := must(first.Open(t.Context()))
	defer stream.Close()
	_, err := bare.AddVocabulary(t.Context(), servertest.Letters(2))
	if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "--max-vocabularies") {
		t.Errorf("beside an open stream, another gives %v", err)
	}
	if got := sampleWord(t, first, stream, "a"); !slices.Equal(got, []int32{'a', 256}) {
		t.Errorf("got %v", got)
	}
}

func TestConcurrentAddsMakeOneVocabulary(t *testing.T) {
	bare, _ := dialBare(t, server.Config{})
	var adds sync.WaitGroup
	for range 8 {
		adds.Go(func() {
			c, err := bare.AddVocabulary(t.Context(), servertest.Letters(0))
			if err != nil {
				t.Error(err)
			} else if names := c.Info().Vocabularies; len(names) != 1 {
				t.Errorf("the sidecar has %v", names)
			}
		})
	}
	adds.Wait()
}

func TestARemotePeerMayUseAVocabularyButAddNone(t *testing.T) {
	bare, sidecar := dialBare(t, server.Config{})
	remote := must(client.Dial(t.Context(), sidecar.TCPAddress, ""))
	defer remote.Close()
	if _, err := remote.AddVocabulary(t.Context(), servertest.Letters(0)); status.Code(err) != codes.PermissionDenied {
		t.Errorf("got %v", err)
	}
	must(bare.AddVocabulary(t.Context(), servertest.Letters(0)))
	must(remote.AddVocabulary(t.Context(), servertest.Letters(0)))
}
