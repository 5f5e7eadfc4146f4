package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"logitgate/client"
	pb "logitgate/proto/logitgate/v1"
)

// popular is how many generated specs come again and again, as a service's own do.
const popular = 32

// A spec comes with a judge of its outputs that shares no code with the engine.
type spec struct {
	*client.Spec
	kind, name string
	validate   validator
	fromCorpus bool // so the sidecar may refuse it
}

// specs deals out specs, most of which the sidecar has never seen. It is safe for concurrent use.
type specs struct {
	seed             uint64
	files            []string
	nextFile, serial atomic.Int64
}

func newSpecs(corpora string, seed uint64) (s *specs, err error) {
	s = &specs{seed: seed}
	if corpora == "" {
		return s, nil
	}
	s.files, err = filepath.Glob(filepath.Join(corpora, "maskbench", "*.json"))
	if len(s.files) == 0 {
		return nil, errors.Join(err, fmt.Errorf("%s has no maskbench/*.json", corpora))
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(s.files), func(i, j int) { s.files[i], s.files[j] = s.files[j], s.files[i] })
	return s, nil
}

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
		path := s.files[int(s.nextFile.Add(1))%len(s.files)]
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var file struct {
			Schema jsontext.Value `json:"schema"`
		}
		if err := json.Unmarshal(content, &file, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if validate, err := schemaValidator(string(file.Schema)); err == nil {
			found := &spec{Spec: client.JSONSchema(string(file.Schema)), kind: "MaskBench", validate: validate, fromCorpus: true}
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
