package doctor

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"logitgate/grammar"
	"logitgate/internal/spec/toolformat"
	"logitgate/internal/transport/chatclient"
	pb "logitgate/proto/logitgate/v1"
)

// maxAnswerBytes is far more than a list of models or a short completion takes.
const maxAnswerBytes = 1 << 20

// CheckEngine asks the engine at a base URL for a random word. Any backend could make it say that, but only a request
// that went through this sidecar leaves the word's grammar there. The API key may be empty.
func (s *Sidecar) CheckEngine(ctx context.Context, url, key string) (string, error) {
	engine := chatclient.Client{BaseURL: strings.TrimSuffix(url, "/"), MaxBody: maxAnswerBytes}
	if key != "" {
		engine.Header = http.Header{"Authorization": {"Bearer " + key}}
	}
	models, err := engine.Models(ctx)
	if err != nil {
		return "", engineError(engine.BaseURL+"/models", err)
	}
	if len(models) == 0 {
		return "", errors.New("the engine lists no model")
	}
	word := rand.Text()
	choices, err := askForWord(ctx, engine, models[0], word)
	if err != nil {
		return "", err
	}

	switch known, err := s.hasGrammar(ctx, grammar.Spec{Kind: grammar.Regex, Text: word}); {
	case err != nil:
		return "", err
	case !known:
		return "", fmt.Errorf("the engine answered without this sidecar: install the logitgate package beside it, "+
			"and start it with LOGITGATE_ADDRESS=%s. If VLLM_PLUGINS or SGLANG_PLUGINS is set, add logitgate to it. "+
			"Give SGLang no --grammar-backend but logitgate", s.address)
	case len(choices) != 1 || strings.TrimSpace(choices[0].Text) != word:
		return "", fmt.Errorf("the sidecar got the grammar, but the engine answered %q and not %q", choices, word)
	}
	return models[0] + " answered through this sidecar", nil
}

type choice struct {
	Text string `json:"text"`
}

func askForWord(ctx context.Context, engine chatclient.Client, model, word string) ([]choice, error) {
	// A reasoning parser lets the grammar begin only once the reasoning has ended.
	var prompt strings.Builder
	for _, reasoning := range toolformat.Reasonings() {
		prompt.WriteString(reasoning.Start + reasoning.End)
	}
	// The defaults, whatever the engine's are, since a grammar's id covers its options.
	options := map[string]any{"logitgate_whitespace": "flexible", "logitgate_closed_objects": 1}
	request, err := json.Marshal(map[string]any{
		"model":      model,
		"prompt":     prompt.String(),
		"max_tokens": len(word) + 1,
		// In vLLM's names, and then in SGLang's. Each engine ignores the other's.
		"structured_outputs": map[string]any{"regex": word},
		"vllm_xargs":         options,
		"regex":              word,
		"custom_params":      options,
	})
	if err != nil {
		return nil, err
	}
	var completion struct {
		Choices []choice `json:"choices"`
	}
	if err := engine.Call(ctx, "/completions", string(request), &completion); err != nil {
		return nil, engineError(engine.BaseURL+"/completions", err)
	}
	return completion.Choices, nil
}

// engineError quotes the start of an engine's own words, if it has answered.
func engineError(url string, err error) error {
	if e, is := errors.AsType[*chatclient.StatusError](err); is {
		return fmt.Errorf("%s: %d %s: %.300s", url, e.Status, http.StatusText(e.Status), strings.TrimSpace(e.Body))
	}
	return fmt.Errorf("%s: %w", url, err)
}

// hasGrammar reports whether the sidecar has compiled the spec for any of its vocabularies.
func (s *Sidecar) hasGrammar(ctx context.Context, spec grammar.Spec) (bool, error) {
	source, err := grammar.Parse(spec)
	if err != nil {
		return false, err
	}
	digest := source.Digest()
	info, err := s.stub.Info(ctx, &pb.InfoRequest{}) // the engine may have added its own only now
	if err != nil {
		return false, err
	}
	for _, vocabulary := range append(info.Vocabularies, "") {
		if known, err := s.canStart(ctx, vocabulary, hex.EncodeToString(digest[:])); known || err != nil {
			return known, err
		}
	}
	return false, nil
}

// canStart starts a sequence by a grammar's id, which works only if the sidecar has that grammar.
func (s *Sidecar) canStart(ctx context.Context, vocabulary, id string) (bool, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.stub.Step(ctx)
	if err != nil {
		return false, err
	}
	err = stream.Send(&pb.StepRequest{
		Action: pb.Action_ACTION_MASKS_ONLY, SlotCount: 1, Sequences: []uint64{1}, Keeps: []uint32{0},
		Starts: []*pb.Start{{Origin: &pb.Start_GrammarId{GrammarId: id}}}, Vocabulary: vocabulary,
	})
	if err != nil {
		return false, err
	}
	response, err := stream.Recv()
	if err != nil {
		return false, err
	}
	return response.Error == nil && len(response.RowErrors) == 0, nil
}
