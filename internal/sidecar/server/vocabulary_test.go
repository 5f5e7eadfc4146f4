package server_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/sidecar/server/servertest"
	"logitgate/internal/sidecar/warm"
	pb "logitgate/proto/logitgate/v1"
)

func (s *sidecar) addLetters(unused int) (name string) {
	s.t.Helper()
	data, err := proto.Marshal(servertest.Letters(unused))
	check(s.t, err)
	response, err := s.AddVocabulary(s.t.Context(), &pb.AddVocabularyRequest{Vocabulary: data})
	check(s.t, err)
	return response.Name
}

func TestAStreamKeepsToItsVocabularyAndItsGrammars(t *testing.T) {
	s := startPlain(t)
	id, open := s.compile(`true`).GrammarId, s.open()
	if got := open.step(&pb.StepRequest{Vocabulary: "unknown"}).Error; got.GetCode() != pb.ErrorCode_ERROR_CODE_UNKNOWN_VOCABULARY {
		t.Errorf("an unknown name gives %v", got)
	}
	expectSuccess(t, open.step(&pb.StepRequest{Vocabulary: s.addLetters(0)}))
	if got := open.step(begin(masksOnly, id)).RowErrors; len(got) != 1 || got[0].Error.Code != pb.ErrorCode_ERROR_CODE_UNKNOWN_GRAMMAR {
		t.Errorf("the default vocabulary's grammar gives %v", got)
	}
	if got := open.step(&pb.StepRequest{Vocabulary: s.addLetters(1)}).Error; got.GetCode() != pb.ErrorCode_ERROR_CODE_INVALID_ARGUMENT {
		t.Errorf("a second name gives %v", got)
	}
	expectSuccess(t, s.open().step(begin(masksOnly, id)))
	s.expectMetrics(map[string]float64{"logitgate_vocabularies": 3})
}

func TestReadinessWaitsForNoEngineAndEachVocabularyGetsTheFolder(t *testing.T) {
	listed := make(chan struct{})
	folder := warm.Folder{
		List: func() ([]string, error) {
			select {
			case <-listed:
			case <-t.Context().Done():
			}
			return []string{"a"}, nil
		},
		Read: func(string) (string, error) { return "yes|no", nil },
		Parse: func(_, text string) ([]grammar.Spec, error) {
			return []grammar.Spec{{Kind: grammar.Regex, Text: text}}, nil
		},
		Interval: time.Hour,
	}
	warmer := warm.New(warm.Config{Folder: func() warm.Folder { return folder }})
	s := startWith(t, nil, server.Config{Warm: warmer.Keep}, grammarcache.Budgets{})
	warming := func(name string) bool {
		info, err := s.Info(t.Context(), &pb.InfoRequest{Vocabulary: name})
		check(t, err)
		return info.Warming
	}
	if !s.serving() {
		t.Error("it is not ready without a vocabulary")
	}
	first, second := s.addLetters(0), s.addLetters(1)
	if !warming(first) || !warming(second) || !s.serving() {
		t.Error("a vocabulary is warm too early, or has cost the readiness")
	}
	close(listed)
	eventually(t, "both are warm", func() bool { return !warming(first) && !warming(second) })
	s.expectMetrics(map[string]float64{"logitgate_pins": 2})
}
