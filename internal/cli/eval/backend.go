package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/gateway"
	"logitgate/internal/rules/validate"
)

const (
	chatPath = "/v1/chat/completions"
	// maxQuoted is how much of a backend's error is shown.
	maxQuoted = 300
)

// A Backend is an engine, with a gateway of this process in front of it.
type Backend struct {
	url, host, key  string
	maxBody         int64
	direct, gateway http.RoundTripper
}

// NewBackend does not contact the engine. The API key may be empty.
func NewBackend(config gateway.Config, key string) (*Backend, error) {
	handler, err := gateway.New(config)
	if err != nil {
		return nil, err
	}
	url := strings.TrimSuffix(strings.TrimRight(config.Backend, "/"), "/v1")
	_, host, _ := strings.Cut(url, "://")
	direct := &http.Transport{DisableKeepAlives: true} // so that no request meets a connection that is closing
	return &Backend{url: url, host: host, key: key, maxBody: config.MaxBody, direct: direct, gateway: inProcess{handler}}, nil
}

// URL returns the engine's URL, without /v1.
func (b *Backend) URL() string { return b.url }

// inProcess reaches a handler without a socket.
type inProcess struct{ http.Handler }

func (h inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	request = request.Clone(request.Context())
	request.URL.Path = chatPath // without the prefix of the backend's URL, which the gateway adds
	h.ServeHTTP(recorder, request)
	return recorder.Result(), request.Context().Err()
}

// A reply is what a client got. The journal holds it ungraded, so that expectations can be mended without asking again.
type reply struct {
	Text     string  `json:"text,omitempty"`
	Calls    []call  `json:"calls,omitempty"`
	CutOff   bool    `json:"cut_off,omitzero"`
	Rejected string  `json:"rejected,omitempty"`         // why the gateway passed nothing on
	Dropped  bool    `json:"dropped_keys,omitzero"`      // the gateway took invented keys out
	Tokens   int     `json:"completion_tokens,omitzero"` // of all passes
	Seconds  float64 `json:"seconds"`
}

type call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type usage struct {
	Tokens int `json:"completion_tokens"`
}

// A response has the members that are read of a completion, a list of models or an error.
type response struct {
	Choices []struct {
		Finish  string `json:"finish_reason"`
		Message struct {
			Content string `json:"content"`
			Calls   []struct {
				Function call `json:"function"`
			} `json:"tool_calls"`
		} `json:"message"`
	} `json:"choices"`
	Usage   usage `json:"usage"`
	Gateway struct {
		Repairs []validate.Repair `json:"repairs"`
	} `json:"logitgate"`
	Models []struct {
		ID string `json:"id"`
	} `json:"data"`
	Error struct {
		Message string `json:"message"`
		Type    string `json:"type"`
		Gateway struct {
			Usage    usage `json:"usage"`
			Failures []struct {
				Message   string `json:"message"`
				Undecided bool   `json:"undecided"`
			} `json:"failures"`
		} `json:"logitgate"`
	} `json:"error"`
}

// rejected tells the model's failure, which is a result, from the backend's.
func (r *response) rejected() bool { return r.Error.Type == "invalid_output_error" }

// unreviewed reports whether a rejection is the fault of a policy's reviewer, and so no result either.
func (r *response) unreviewed() bool {
	for _, f := range r.Error.Gateway.Failures {
		if _, cause, _ := strings.Cut(f.Message, "could not be checked:"); f.Undecided && strings.Contains(cause, "reviewer") {
			return true
		}
	}
	return false
}

type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string { return fmt.Sprintf("status %d: %s", e.status, e.message) }

// refused reports whether an error is about one request, such as a prompt that is too long, and not about the backend.
func refused(err error) bool {
	e, is := errors.AsType[*statusError](err)
	return is && (e.status == http.StatusBadRequest || e.status == http.StatusRequestEntityTooLarge || e.status == http.StatusUnprocessableEntity)
}

// Model returns the name of the one model that the backend serves.
func (b *Backend) Model(ctx context.Context) (string, error) {
	r, err := b.send(ctx, b.direct, http.MethodGet, "/v1/models", "")
	if err != nil {
		return "", fmt.Errorf("listing the models of %s: %w", b.url, err)
	}
	if len(r.Models) != 1 {
		return "", fmt.Errorf("%s lists %d models: name one with --model", b.url, len(r.Models))
	}
	return r.Models[0].ID, nil
}

func (c Contender) ask(ctx context.Context, body string) (*reply, error) {
	transport := c.Backend.gateway
	if c.Mode == Bare {
		transport = c.Backend.direct
	}
	start := time.Now()
	r, err := c.Backend.send(ctx, transport, http.MethodPost, chatPath, body)
	seconds := time.Since(start).Seconds()
	switch {
	case err != nil:
		return nil, err
	case r.unreviewed():
		return nil, errors.New(r.Error.Message)
	case r.rejected():
		return &reply{Rejected: strings.TrimPrefix(r.Error.Message, "logitgate: "), Tokens: r.Error.Gateway.Usage.Tokens, Seconds: seconds}, nil
	case len(r.Choices) == 0:
		return nil, errors.New("the backend's reply has no choices")
	}
	choice := r.Choices[0]
	if choice.Finish == "error" || choice.Finish == "abort" {
		return nil, fmt.Errorf("the backend ended the reply with %q", choice.Finish)
	}
	got := &reply{Text: choice.Message.Content, CutOff: choice.Finish == "length", Tokens: r.Usage.Tokens, Seconds: seconds}
	for _, made := range choice.Message.Calls {
		got.Calls = append(got.Calls, made.Function)
	}
	for _, repair := range r.Gateway.Repairs {
		got.Dropped = got.Dropped || repair.Kind == validate.InventedKey
	}
	return got, nil
}

func (b *Backend) send(ctx context.Context, transport http.RoundTripper, method, path, body string) (*response, error) {
	request, err := http.NewRequestWithContext(ctx, method, b.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if b.key != "" {
		request.Header.Set("Authorization", "Bearer "+b.key)
	}
	answer, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(http.MaxBytesReader(nil, answer.Body, b.maxBody))
	if err != nil {
		return nil, fmt.Errorf("reading the backend's reply: %w", err)
	}
	var r response
	err = json.Unmarshal(text, &r, jsontext.AllowInvalidUTF8(true))
	if answer.StatusCode != http.StatusOK && !r.rejected() {
		return nil, &statusError{answer.StatusCode, printable(validate.Shorten(cmp.Or(r.Error.Message, string(text)), maxQuoted))}
	}
	if err != nil {
		return nil, fmt.Errorf("the backend's reply is not in OpenAI's form: %w", err)
	}
	return &r, nil
}
