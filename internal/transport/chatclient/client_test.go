package chatclient_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/transport/chatclient"
)

func serve(t *testing.T, handler http.HandlerFunc) chatclient.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return chatclient.Client{BaseURL: chatclient.BaseURL(server.URL + "/v1/"), MaxBody: 200}
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestComplete(t *testing.T) {
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.String() != "/v1/chat/completions?v=1" || r.Header.Get("Authorization") != "Bearer k" || string(body) != "{}" {
			t.Errorf("got %s with %v and %s", r.URL, r.Header, body)
		}
		_, _ = io.WriteString(w, `{"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}], "usage": {"completion_tokens": 2}}`)
	})
	client.Query = "v=1"
	client.Header = http.Header{"Authorization": {"Bearer k"}}
	got, err := client.Complete(t.Context(), "{}")
	if err != nil || got.Choices[0].Message.Content != "Hi." || got.Choices[0].FinishReason != "stop" || got.Usage.CompletionTokens != 2 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestModels(t *testing.T) {
	names, err := serve(t, answering(http.StatusOK, `{"data": [{"id": "a"}, {"id": "b"}]}`)).Models(t.Context())
	if err != nil || !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("got %v, %v", names, err)
	}
}

func TestErrors(t *testing.T) {
	complete := func(handler http.HandlerFunc) error {
		_, err := serve(t, handler).Complete(t.Context(), "{}")
		return err
	}
	if err := complete(answering(http.StatusOK, "<html>")); !errors.Is(err, chatclient.ErrMalformed) {
		t.Errorf("a page: %v", err)
	}
	if _, is := errors.AsType[*chatclient.TooLargeError](complete(answering(http.StatusOK, strings.Repeat(" ", 201)))); !is {
		t.Error("a reply past the limit was read")
	}
	for body, want := range map[string]string{`{"error": {"message": "Too long."}}`: "Too long.", "No.": "No."} {
		e, is := errors.AsType[*chatclient.StatusError](complete(answering(http.StatusBadRequest, body)))
		if !is || e.Status != http.StatusBadRequest || e.Message() != want {
			t.Errorf("%s: got %+v", body, e)
		}
	}
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	redirect := http.RedirectHandler(elsewhere.BaseURL, http.StatusTemporaryRedirect)
	if e, is := errors.AsType[*chatclient.StatusError](complete(redirect.ServeHTTP)); !is || e.Status != http.StatusTemporaryRedirect {
		t.Errorf("a redirect: %+v", e)
	}
}

func TestEvents(t *testing.T) {
	const stream = "\ufeffdata: a\n\n: a comment\n\ndata: b\r\ndata:c\r\n\r\ndata: [DONE]"
	events := chatclient.NewEventReader(strings.NewReader(stream), 20)
	var raw string
	var chunks []string
	event, err := events.Next()
	for ; err == nil; event, err = events.Next() {
		raw += event.Raw
		if event.IsChunk() {
			chunks = append(chunks, event.Data)
		}
	}
	if !errors.Is(err, io.EOF) || raw != stream || !slices.Equal(chunks, []string{"a", "b\nc"}) {
		t.Errorf("got %q in %q, and %v", chunks, raw, err)
	}
}
