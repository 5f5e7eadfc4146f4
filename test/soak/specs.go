package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"

	"logitgate/client"
	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/validator"
	pb "logitgate/proto/logitgate/v1"
)

// popular is how many generated specs come again and again, as a service's own do.
const popular = 32

// A judge says why a finished output is not valid, or returns nil.
type judge func(output string) error

func schemaJudge(schema string) (judge, error) {
	compiled, err := validator.Compile(schema)
	if err != nil {
		return nil, err
	}
	return compiled.Validate, nil
}

// A spec comes with a judge of its outputs that shares no code with the engine.
type spec struct {
	*client.Spec
	kind, name string
	validate   judge
	fromCorpus bool // so the sidecar may refuse it
}

// specs deals out specs, most of which the sidecar has never seen. It is safe for concurrent use.
type specs struct {
	seed             uint64
	corpora          string
	files            []string
	nextFile, serial atomic.Int64
}

func newSpecs(corpora string, seed uint64) (s *specs, err error) {
	s = &specs{seed: seed, corpora: corpora}
	if corpora == "" {
		return s, nil
	}
	s.files, err = corpus.List(corpora, corpus.MaskBench)
	if err != nil {
		return nil, err
	}
	// MaskBench's handwritten set is made to be hard, and a few of its masks pass a row's limit on work.
	s.files = slices.DeleteFunc(s.files, func(path string) bool { return strings.Contains(path, "Handwritten") })
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(s.files), func(i, j int) { s.files[i], s.files[j] = s.files[j], s.files[i] })
	return s, nil
}

// next gives a popular spec two times in ten, one of the corpus five times if there is one, and otherwise a new one.
func (s *specs) next(random *rand.Rand) (*spec, error) {
	switch draw := random.IntN(10); {
	case draw < 2:
		return generate(s.seed, random.IntN(popular))
	case draw < 7 && len(s.files) > 0:
		return s.nextFromCorpus(random)
	}
	return generate(s.seed, popular+int(s.serial.Add(1)))
}

// nextFromCorpus passes over the few schemas that the validator cannot read.
func (s *specs) nextFromCorpus(random *rand.Rand) (*spec, error) {
	for {
		turn := int(s.nextFile.Add(1))
		path := s.files[turn%len(s.files)]
		cases, err := corpus.Read(s.corpora, path)
		if err != nil {
			return nil, err
		}
		schema := cases[0].Schema
		if validate, err := schemaJudge(schema); err == nil {
			found := &spec{Spec: client.JSONSchema(schema), kind: "MaskBench", validate: validate, fromCorpus: true}
			found.JsonOptions = jsonOptions(random)
			found.name = fmt.Sprintf("%s with {%v}", path, found.JsonOptions)
			return found, nil
		}
	}
}

func jsonOptions(random *rand.Rand) *pb.JsonOptions {
	options := &pb.JsonOptions{Whitespace: pb.Whitespace(random.IntN(len(pb.Whitespace_name)))}
	if random.IntN(3) == 0 {
		options.Order = []pb.KeyOrder{pb.KeyOrder_KEY_ORDER_ANY, pb.KeyOrder_KEY_ORDER_LOOSE}[random.IntN(2)]
	} else {
		// Only in declared order, or the model would never come upon an open object's required keys.
		options.Order = pb.KeyOrder_KEY_ORDER_DECLARED
		options.OpenObjects = random.IntN(2) == 0
	}
	return options
}
