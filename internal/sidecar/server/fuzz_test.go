package server_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
)

// In a fuzzed request, the grammar ids "0", "1" and so on stand for these.
var fuzzGrammars = []struct {
	wire *pb.Spec
	spec grammar.Spec
}{
	{spec(`{"type": "array"}`), grammar.Spec{Kind: grammar.JSONSchema, Text: `{"type": "array"}`}},
	{spec(fuzzObject), grammar.Spec{Kind: grammar.JSONSchema, Text: fuzzObject}},
	{&pb.Spec{Kind: &pb.Spec_Gbnf{Gbnf: fuzzGBNF}}, grammar.Spec{Kind: grammar.GBNF, Text: fuzzGBNF}},
	{
		&pb.Spec{Kind: &pb.Spec_Regex{Regex: `ab?é`}, Think: &pb.Think{End: testvocab.Marker, MaxTokens: 2}},
		grammar.Spec{Kind: grammar.Regex, Text: `ab?é`, Options: grammar.Options{Think: grammar.Think{End: testvocab.Marker, MaxTokens: 2}}},
	},
}

const (
	fuzzObject = `{"type": "object", "properties": {"a": {"enum": ["red", 12]}, "name": {"maxLength": 2}}, "required": ["a"]}`
	fuzzGBNF   = `root ::= root root | "(" root ")" | "a"`

	// The one shared file begins with nanBytes that are NaN in every type. The rest of it is finite.
	fuzzFile      = "f"
	fuzzFileBytes = 48 << 10
	nanBytes      = 1024

	// witness is a good sequence under grammar 0. It gets one more [ in a last row, beside those of each request.
	witness = 1 << 40
)

// FuzzStep sends four arbitrary requests on one stream, and a referee judges each response.
func FuzzStep(f *testing.F) {
	addStepSeeds(f)
	shared := startPlain(f)
	ids, grammars := map[string]string{}, map[string]*grammar.Grammar{}
	compiler := grammar.NewCompiler(testvocab.Small(), 0)
	for i, g := range fuzzGrammars {
		response, err := shared.Compile(f.Context(), &pb.CompileRequest{Spec: g.wire, Pin: true})
		check(f, err)
		source, err := grammar.Parse(g.spec)
		check(f, err)
		ids[strconv.Itoa(i)] = response.GrammarId
		grammars[response.GrammarId], err = compiler.Compile(source)
		check(f, err)
	}
	logits := bytes.Repeat([]byte{0xFF}, fuzzFileBytes)
	for i := nanBytes; i < len(logits); i++ {
		logits[i] = byte(0x38 + i*i%11)
	}
	file, err := os.Create(filepath.Join(shared.SharedFolder, fuzzFile))
	check(f, err)
	defer file.Close()

	f.Fuzz(func(t *testing.T, first, second, third, fourth []byte) {
		s := *shared
		s.t = t
		open, judge := s.open(), newReferee(t, grammars)
		exchange := func(request *pb.StepRequest) *pb.StepResponse {
			_, err := file.WriteAt(logits, 0)
			check(t, err)
			response := open.step(request)
			written, err := os.ReadFile(file.Name())
			check(t, err)
			judge.judge(request, response, logits, written)
			return response
		}
		opening := begin(pb.Action_ACTION_MASKS_ONLY, ids["0"])
		opening.Sequences[0], opening.SlotCount = witness, 1
		exchange(opening)

		depth := 0
		for _, wire := range [][]byte{first, second, third, fourth} {
			request := new(pb.StepRequest)
			if proto.Unmarshal(wire, request) != nil || disturbsWitness(request) {
				continue
			}
			for _, start := range request.Starts {
				if id, ok := ids[start.GetGrammarId()]; ok {
					start.Origin = &pb.Start_GrammarId{GrammarId: id}
				}
			}
			if len(request.Sequences) > 0 {
				addWitness(request, depth)
			}
			switch response := exchange(request); {
			case response.Error != nil:
				// The protocol leaves open which of a refused request's buffers are registered.
				release := &pb.StepRequest{ReleaseBuffers: request.ReleaseBuffers}
				for _, buffer := range request.RegisterBuffers {
					release.ReleaseBuffers = append(release.ReleaseBuffers, buffer.Id)
				}
				exchange(release)
			case len(request.Sequences) > 0:
				depth++
			}
		}
	})
}

// addStepSeeds reads files of up to four requests each, in the text format.
func addStepSeeds(f *testing.F) {
	paths, err := filepath.Glob("testdata/steps/*.txtpb")
	if len(paths) == 0 {
		f.Fatalf("there are no seeds: %v", err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(f, err)
		var wire [4][]byte
		for i, step := range bytes.Split(text, []byte("# next")) {
			request := new(pb.StepRequest)
			check(f, prototext.Unmarshal(step, request))
			wire[i], err = proto.MarshalOptions{Deterministic: true}.Marshal(request)
			check(f, err)
		}
		f.Add(wire[0], wire[1], wire[2], wire[3])
	}
}

func disturbsWitness(r *pb.StepRequest) bool {
	return slices.Contains(r.Sequences, witness) || slices.Contains(r.Releases, witness) ||
		slices.ContainsFunc(r.Starts, func(start *pb.Start) bool { return len(r.Sequences) > 0 && int(start.Row) == len(r.Sequences) })
}

// addWitness keeps columns that agree in agreement, and those that do not out of it.
func addWitness(r *pb.StepRequest, depth int) {
	if len(r.TokenCounts) == 0 {
		r.TokenCounts = make([]uint32, len(r.Sequences))
	}
	r.Sequences, r.Keeps = append(r.Sequences, witness), append(r.Keeps, uint32(depth))
	r.TokenCounts, r.Tokens = append(r.TokenCounts, 1), append(r.Tokens, '[')
	if len(r.DraftCounts) > 0 {
		r.DraftCounts = append(r.DraftCounts, 0)
	}
	if len(r.BufferRows) > 0 {
		r.BufferRows = append(r.BufferRows, slices.Max(r.BufferRows)+1)
	}
}
