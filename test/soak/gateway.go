package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"time"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/hostile"
)

const (
	gatewayLimitMiB = 300
	// zeros is the length of an array that takes 3.6 MiB.
	zeros = 1_900_000
	// ordinaryPause lies between the requests of the ordinary client.
	ordinaryPause = 20 * time.Millisecond
	// messageHeader tells the mock backend what to answer. The gateway passes a client's headers on.
	messageHeader = "Soak-Message"
)

// A chat is a request to the gateway, with the message that the backend answers it with.
type chat struct {
	members string // of the body, besides the model and the messages
	message string
}

// A chatCrowd is some clients that send like requests at once.
type chatCrowd struct {
	name     string
	size     int
	make     func(serial int) chat
	statuses []int // that it may get; with none, each client leaves without its answer
}

func quote(text string) string { return jsonvalue.NewString(text).Compact() }

func answering(text string) string { return `{"role":"assistant","content":` + quote(text) + `}` }

func withSchema(schema, answer string) chat {
	return chat{`"response_format":{"type":"json_schema","json_schema":{"name":"s","schema":` + schema + `}}`, answering(answer)}
}

func ordinaryChat(serial int) chat {
	schema := fmt.Sprintf(`{"type":"object","properties":{"id":{"type":"string","pattern":"^n%d$"}},"required":["id"]}`, serial)
	return withSchema(schema, fmt.Sprintf(`{"id":"n%d"}`, serial))
}

// chatOf returns a request for a case, or false if the gateway takes no such spec.
func chatOf(c hostile.Case) (chat, bool) {
	output := c.Output[:min(len(c.Output), 100_000)] // a header has no room for more
	switch {
	case c.Spec.GetJsonSchema() != "":
		if strings.HasPrefix(output, `"`) {
			output += `"` // so that it is JSON, and reaches the schema's patterns
		}
		return withSchema(c.Spec.GetJsonSchema(), output), true
	case c.Spec.GetRegex() != "":
		return chat{`"guided_regex":` + quote(c.Spec.GetRegex()), answering(output)}, true
	case c.Spec.GetGbnf()+c.Spec.GetLark() != "":
		return chat{`"guided_grammar":` + quote(c.Spec.GetGbnf()+c.Spec.GetLark()), answering(output)}, true
	}
	return chat{}, false
}

func chatCrowds() []chatCrowd {
	array := "[0" + strings.Repeat(",0", zeros) + "]"
	withArray := func(members string) func(int) chat {
		return func(serial int) chat {
			c := ordinaryChat(serial)
			c.members += members + array
			return c
		}
	}
	bracketed := func(serial int) chat {
		c, _ := chatOf(hostile.BracketedText.Case(serial))
		return c
	}
	lookahead := func(serial int) chat {
		call := fmt.Sprintf(`{"id":"1","type":"function","function":{"name":"f0","arguments":"{\"s\":\"x0y%d\"}"}}`, serial)
		return chat{`"tools":` + hostile.LookaheadTools(16, serial), `{"role":"assistant","tool_calls":[` + call + `]}`}
	}
	crowds := []chatCrowd{
		{"an array that is not read", 8, withArray(`,"unread":`), []int{http.StatusOK}},
		{"the same, and 128 choices", 2, withArray(`,"n":128,"unread":`), costlyStatuses},
		{"an array that is read", 8, func(int) chat { return withSchema(`{"enum":`+array+`}`, "0") }, costlyStatuses},
		{"tools with lookahead", 2, lookahead, costlyStatuses},
		{"bracketed text, who leave", crowd, bracketed, nil},
	}
	for _, shape := range slices.Concat(hostile.Steps, hostile.Compiles, hostile.TooLarge) {
		if _, ok := chatOf(shape.Make(1, 0)); ok {
			crowds = append(crowds, chatCrowd{shape.Name, 2, func(serial int) chat {
				c, _ := chatOf(shape.Case(serial))
				return c
			}, costlyStatuses})
		}
	}
	return crowds
}

// backend is a mock engine, which answers as the client's header says.
func backend(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Connection", "close") // or the gateway's idle connections would look like a leak
	fmt.Fprintf(w, `{"id":"1","choices":[{"index":0,"message":%s,"finish_reason":"stop"}]}`, r.Header.Get(messageHeader))
}

// runGateway brings crowds of hostile clients to a gateway, beside one ordinary client.
func (s *soak) runGateway(ctx context.Context, r *report) error {
	mock := httptest.NewServer(http.HandlerFunc(backend))
	defer mock.Close()
	gateway := s.newServer("gateway", gatewayLimitMiB, "gateway", "--backend", mock.URL, "--listen", "127.0.0.1:0")
	r.gateway.server = gateway
	return r.gateway.run(ctx,
		func(ctx context.Context) error { return s.sendChatCrowds(ctx, gateway) },
		func(ctx context.Context) error { return s.sendOrdinaryChats(ctx, gateway) })
}

func (s *soak) sendOrdinaryChats(ctx context.Context, gateway *server) error {
	for serial := 0; ; serial++ {
		status, reply, err := gateway.post(ctx, ordinaryChat(serial))
		if err != nil {
			return err
		}
		if status != http.StatusOK || !strings.Contains(reply, fmt.Sprintf(`\"n%d\"`, serial)) {
			return fmt.Errorf("%w to an ordinary request: %d %.500s", errWrong, status, reply)
		}
		s.tally.ordinaryChats.Add(1)
		time.Sleep(ordinaryPause)
	}
}

func (s *soak) sendChatCrowds(ctx context.Context, gateway *server) error {
	for _, c := range chatCrowds() {
		fmt.Fprintf(os.Stderr, "%9d gateway clients with %s\n", c.size, c.name)
		send := func(ctx context.Context) error { return c.send(ctx, gateway, int(s.tally.hostileChats.Add(1))) }
		if err := together(ctx, c.size, send); err != nil {
			return fmt.Errorf("the clients with %s: %w", c.name, err)
		}
	}
	return nil
}

// costlyStatuses are the answers that a costly request may get.
var costlyStatuses = []int{
	http.StatusOK, http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity,
	http.StatusServiceUnavailable,
}

func (c chatCrowd) send(ctx context.Context, gateway *server, serial int) error {
	request := c.make(serial)
	waiting, leave := context.WithCancel(ctx)
	defer leave()
	if c.statuses == nil {
		defer time.AfterFunc(patience/10, leave).Stop()
	}
	status, reply, err := gateway.post(waiting, request)
	switch {
	case waiting.Err() != nil:
		return ctx.Err()
	case err == nil && c.statuses != nil && !slices.Contains(c.statuses, status):
		return fmt.Errorf("%w: %d %.500s", errWrong, status, reply)
	}
	return err
}

// post sends a request on a connection of its own.
func (s *server) post(ctx context.Context, c chat) (status int, reply string, err error) {
	address, err := s.loggedAddress(ctx, "serving")
	if err != nil {
		return 0, "", err
	}
	body := strings.NewReader(`{"model":"m","messages":[{"role":"user","content":"Hello"}],` + c.members + `}`)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/v1/chat/completions", body)
	if err != nil {
		return 0, "", err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(messageHeader, c.message)
	// A request that is refused unread then gets its answer, and not a broken connection.
	request.Header.Set("Expect", "100-continue")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}
