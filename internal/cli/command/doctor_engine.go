package command

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"logitgate/grammar"
	pb "logitgate/proto/logitgate/v1"
)

// maxAnswerBytes is far more than a list of models or a short completion takes.
const maxAnswerBytes = 1 << 20

// checkEngine asks the engine for a random word. Any backend could make it say that, but only a request
// that went through this sidecar leaves the word's grammar there.
func (d *Doctor) checkEngine(ctx context.Context, sidecar pb.LogitgateServiceClient) (string, error) {
	var models struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	if err := d.callEngine(ctx, http.MethodGet, "/models", nil, &models); err != nil {
		return "", err
	}
	if len(models.Data) == 0 {
		return "", errors.New("the engine lists no model")
	}
	word := rand.Text()
	request, err := json.Marshal(map[string]any{
		"model":              models.Data[0].ID,
		"prompt":             "<think></think>", // so that a reasoning parser lets the grammar begin
		"max_tokens":         len(word) + 1,
		"structured_outputs": map[string]any{"regex": word},
		// The defaults, whatever the engine's are, since a grammar's id covers its options.
		"vllm_xargs": map[string]any{"logitgate_whitespace": "flexible", "logitgate_closed_objects": 1},
	})
	if err != nil {
		return "", err
	}
	var completion struct {
		Choices []struct {
			Text string `json:"text"`
		} `json:"choices"`
	}
	if err := d.callEngine(ctx, http.MethodPost, "/completions", request, &completion); err != nil {
		return "", err
	}

	switch known, err := sidecarHas(ctx, sidecar, grammar.Spec{Kind: grammar.Regex, Text: word}); {
	case err != nil:
		return "", err
	case !known:
		return "", fmt.Errorf("the engine answered without this sidecar: install the logitgate package beside vLLM, "+
			"start it with LOGITGATE_ADDRESS=%s, and add logitgate to VLLM_PLUGINS if that is set", d.Address)
	case len(completion.Choices) != 1 || strings.TrimSpace(completion.Choices[0].Text) != word:
		return "", fmt.Errorf("the sidecar got the grammar, but the engine answered %q and not %q", completion.Choices, word)
	}
	return models.Data[0].ID + " answered through this sidecar", nil
}

func (d *Doctor) callEngine(ctx context.Context, method, path string, body []byte, answer any) (err error) {
	url := strings.TrimSuffix(d.Engine, "/") + path
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if d.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+d.APIKey)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, response.Body.Close()) }()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %.300s", url, response.Status, bytes.TrimSpace(text))
	}
	if err := json.Unmarshal(text, answer); err != nil {
		return fmt.Errorf("%s: %w", url, err)
	}
	return nil
}

// sidecarHas starts a sequence by the spec's id.
func sidecarHas(ctx context.Context, sidecar pb.LogitgateServiceClient, spec grammar.Spec) (bool, error) {
	source, err := grammar.Parse(spec)
	if err != nil {
		return false, err
	}
	digest := source.Digest()
	stream, err := sidecar.Step(ctx)
	if err != nil {
		return false, err
	}
	err = stream.Send(&pb.StepRequest{
		Action: pb.Action_ACTION_MASKS_ONLY, SlotCount: 1, Sequences: []uint64{1}, Keeps: []uint32{0},
		Starts: []*pb.Start{{Origin: &pb.Start_GrammarId{GrammarId: hex.EncodeToString(digest[:])}}},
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
