package eval

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/gateway"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/validate"
	"logitgate/internal/transport/chatclient"
)

// maxQuoted is how much of a backend's error is shown.
const maxQuoted = 300

// A Backend is an engine, with a gateway of this process in front of it.
type Backend struct {
	url, host       string
	direct, gateway chatclient.Client
}

// NewBackend does not contact the engine. The API key may be empty.
func NewBackend(config gateway.Config, key string) (*Backend, error) {
	handler, err := gateway.New(config)
	if err != nil {
		return nil, err
	}
	b := &Backend{url: chatclient.ServerURL(config.Backend)}
	_, b.host, _ = strings.Cut(b.url, "://")
	b.direct = chatclient.Client{
		BaseURL:   chatclient.BaseURL(config.Backend),
		Transport: &http.Transport{DisableKeepAlives: true}, // so that no request meets a connection that is closing
		MaxBody:   config.MaxBody,
	}
	if key != "" {
		b.direct.Header = http.Header{"Authorization": {"Bearer " + key}}
	}
	b.gateway = b.direct
	b.gateway.Transport = inProcess{handler}
	return b, nil
}

// URL returns the engine's URL, without /v1.
func (b *Backend) URL() string { return b.url }

// Model returns the name of the one model that the backend serves.
func (b *Backend) Model(ctx context.Context) (string, error) {
	models, err := b.direct.Models(ctx)
	if err != nil {
		return "", fmt.Errorf("listing the models of %s: %s", b.url, describe(err))
	}
	if len(models) != 1 {
		return "", fmt.Errorf("%s lists %d models: name one with --model", b.url, len(models))
	}
	return models[0], nil
}

// inProcess is a transport that reaches the gateway's handler without a socket.
type inProcess struct{ http.Handler }

func (h inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	request = request.Clone(request.Context())
	request.URL.Path = "/v1" + chatclient.ChatPath // without the prefix of the backend's URL, which the gateway adds
	h.ServeHTTP(recorder, request)
	return recorder.Result(), request.Context().Err()
}

// ask sends the body of a chat request. A failure of the model is a reply. Only one of the backend is an error.
func (c Contender) ask(ctx context.Context, body string) (*reply, error) {
	client := c.Backend.gateway
	if c.Mode == Bare {
		client = c.Backend.direct
	}
	start := time.Now()
	completion, err := client.Complete(ctx, body)
	seconds := time.Since(start).Seconds()

	var got *reply
	if status, is := errors.AsType[*chatclient.StatusError](err); is {
		got, err = readRejection(status)
	} else if err == nil {
		got, err = readCompletion(completion)
	}
	if err != nil {
		return nil, err
	}
	got.Seconds = seconds
	return got, nil
}

func readCompletion(completion *chatclient.Completion) (*reply, error) {
	if len(completion.Choices) == 0 {
		return nil, errors.New("the backend's reply has no choices")
	}
	choice := completion.Choices[0]
	if choice.FinishReason == "error" || choice.FinishReason == "abort" {
		return nil, fmt.Errorf("the backend ended the reply with %q", choice.FinishReason)
	}
	got := &reply{Text: choice.Message.Content, CutOff: choice.FinishReason == "length", Tokens: completion.Usage.CompletionTokens}
	for _, made := range choice.Message.ToolCalls {
		got.Calls = append(got.Calls, call(made.Function))
	}
	if completion.Report == nil {
		return got, nil
	}
	var report struct {
		Repairs []validate.Repair `json:"repairs"`
	}
	if err := json.Unmarshal(completion.Report, &report, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, fmt.Errorf("%w: %w", chatclient.ErrMalformed, err)
	}
	got.Dropped = slices.ContainsFunc(report.Repairs, func(r validate.Repair) bool { return r.Kind == validate.InventedKey })
	return got, nil
}

// readRejection returns the reply that a gateway's error stands for, if it is about the model's output.
func readRejection(status *chatclient.StatusError) (*reply, error) {
	var body struct {
		Error struct {
			Message string `json:"message"`
			Type    string `json:"type"`
			Report  struct {
				Usage    chatclient.Usage `json:"usage"`
				Failures []struct {
					Code string `json:"code"`
				} `json:"failures"`
			} `json:"logitgate"`
		} `json:"error"`
	}
	err := json.Unmarshal([]byte(status.Body), &body, jsontext.AllowInvalidUTF8(true))
	if err != nil || body.Error.Type != "invalid_output_error" {
		return nil, status
	}
	got := &reply{Rejected: strings.TrimPrefix(body.Error.Message, "logitgate: "), Tokens: body.Error.Report.Usage.CompletionTokens}
	for _, failure := range body.Error.Report.Failures {
		switch failure.Code {
		case neutral.CodeUnreviewed: // the fault is the policy's reviewer's, and says nothing of the model
			return nil, errors.New(body.Error.Message)
		case neutral.CodeCallRequired:
			got.CallMissing = true
		}
	}
	return got, nil
}

// isAboutOneRequest reports whether an error is such as a prompt that is too long, and says nothing of the backend.
func isAboutOneRequest(err error) bool {
	statuses := []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}
	e, is := errors.AsType[*chatclient.StatusError](err)
	return is && slices.Contains(statuses, e.Status)
}

// describe returns an error's text, with the start of the backend's own message if there is one.
func describe(err error) string {
	if e, is := errors.AsType[*chatclient.StatusError](err); is {
		return fmt.Sprintf("status %d: %s", e.Status, printable(validate.Shorten(e.Message(), maxQuoted)))
	}
	return err.Error()
}
