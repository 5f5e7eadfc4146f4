// Package chatclient is the HTTP client of a server with OpenAI's Chat Completions API, such as vLLM.
//
// Complete asks for one whole completion and decodes it. Post is for a caller that must see every member of the
// reply, or its parts as they come. No request follows a redirect, which would take the prompt, and perhaps a key,
// to a place that nobody has named. No reply is read past a limit. A request names the id and the trace of its context.
package chatclient

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/observe/tracing"
)

// ChatPath is where chat requests go, under a base URL.
const ChatPath = "/chat/completions"

// A Client says where requests go, and what they carry. It holds no state, so one can be made for each request.
type Client struct {
	BaseURL   string            // what comes before /chat/completions. It usually ends in /v1: see BaseURL
	Query     string            // is added to each URL, without the question mark
	Header    http.Header       // is sent with each request
	Transport http.RoundTripper // nil for http.DefaultTransport
	MaxBody   int64             // the limit on a reply, or on one event of a stream, in bytes
}

// ServerURL takes a server's URL, which users write with or without /v1, and returns it without.
func ServerURL(written string) string {
	return strings.TrimSuffix(strings.TrimRight(written, "/"), "/v1")
}

// BaseURL takes the same, and returns it with /v1.
func BaseURL(written string) string { return ServerURL(written) + "/v1" }

// A Completion holds the members of a whole reply that most callers read.
type Completion struct {
	Choices []Choice       `json:"choices"`
	Usage   Usage          `json:"usage"`
	Report  jsontext.Value `json:"logitgate"` // what a gateway has added, if the server is one
}

// A Choice is one of the messages that a request asked for.
type Choice struct {
	Message      Message `json:"message"`
	FinishReason string  `json:"finish_reason"`
}

// A Message is what the model wrote.
type Message struct {
	Content   string     `json:"content"`
	ToolCalls []ToolCall `json:"tool_calls"`
}

// A ToolCall is a call of a function.
type ToolCall struct {
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// Usage counts the tokens of a reply.
type Usage struct {
	CompletionTokens int `json:"completion_tokens"`
}

// Complete sends the body of a request that does not stream, and returns the reply.
func (c Client) Complete(ctx context.Context, body string) (*Completion, error) {
	response, err := c.Post(ctx, body)
	if err != nil {
		return nil, err
	}
	completion := new(Completion)
	if err := c.decode(response, completion); err != nil {
		return nil, err
	}
	return completion, nil
}

// Models returns the names of the models that the server lists.
func (c Client) Models(ctx context.Context) ([]string, error) {
	response, err := c.send(ctx, http.MethodGet, "/models", "")
	if err != nil {
		return nil, err
	}
	var list struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	if err := c.decode(response, &list); err != nil {
		return nil, err
	}
	var names []string
	for _, model := range list.Data {
		names = append(names, model.ID)
	}
	return names, nil
}

// Post sends the body of a chat request. The caller reads the response with ReadBody or an EventReader, and closes
// it. Any status but 200 is a *StatusError.
func (c Client) Post(ctx context.Context, body string) (*http.Response, error) {
	return c.send(ctx, http.MethodPost, ChatPath, body)
}

// PostFrom is Post for any path under the base URL, and a body that is never held as a whole. That is written once for
// its length, and then in another goroutine for each try.
func (c Client) PostFrom(ctx context.Context, path string, body io.WriterTo) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.BaseURL+path, nil)
	if err != nil {
		return nil, err
	}
	request.ContentLength, err = body.WriteTo(io.Discard)
	if err != nil {
		return nil, err
	}
	request.GetBody = func() (io.ReadCloser, error) { return pipeFrom(body), nil }
	request.Body = pipeFrom(body)
	return c.roundTrip(request)
}

func pipeFrom(body io.WriterTo) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		_, err := body.WriteTo(writer)
		writer.CloseWithError(err)
	}()
	return reader
}

// Call sends a body to a path under the base URL, such as /completions, and decodes the whole reply.
func (c Client) Call(ctx context.Context, path, body string, into any) error {
	response, err := c.send(ctx, http.MethodPost, path, body)
	if err != nil {
		return err
	}
	return c.decode(response, into)
}

func (c Client) send(ctx context.Context, method, path, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.BaseURL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	return c.roundTrip(request)
}

func (c Client) roundTrip(request *http.Request) (*http.Response, error) {
	request.URL.RawQuery = c.Query
	if c.Header != nil {
		request.Header = c.Header.Clone()
	}
	request.Header.Set("Content-Type", "application/json")
	tracing.Send(request.Context(), request.Header)

	transport := c.Transport
	if transport == nil {
		transport = http.DefaultTransport
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	text, err := ReadBody(response, c.MaxBody)
	if err != nil {
		text = "" // the status says more than the failure to read what came with it
	}
	return nil, &StatusError{Status: response.StatusCode, Header: response.Header, Body: text}
}

func (c Client) decode(response *http.Response, into any) error {
	defer response.Body.Close()
	text, err := ReadBody(response, c.MaxBody)
	if err != nil {
		return fmt.Errorf("reading the backend's reply: %w", err)
	}
	// A limit on tokens can cut a reply inside a character.
	if err := json.Unmarshal([]byte(text), into, jsontext.AllowInvalidUTF8(true)); err != nil {
		return fmt.Errorf("%w: %v", ErrMalformed, err)
	}
	return nil
}

// ReadBody reads a response that is not a stream. A body of more than limit bytes is a *TooLargeError.
func ReadBody(response *http.Response, limit int64) (string, error) {
	var text strings.Builder
	n, err := io.Copy(&text, io.LimitReader(response.Body, limit+1))
	if n > limit {
		return "", &TooLargeError{Limit: limit}
	}
	return text.String(), err
}
