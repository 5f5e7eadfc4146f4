package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/go-json-experiment/json"
)

const sumSchema = `"schema": {"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]}`

func sums(n int) string {
	return strings.Repeat(`{"prompt": "Add.", `+sumSchema+`, "answer": {"sum": 7}}`+"\n", n)
}

// scriptedEngine answers each chat request with the message that a script gives for its body, at 10 tokens. No
// message is a 500, and a prompt that says "Too long." a 400.
func scriptedEngine(t *testing.T, script func(body string) map[string]any) (url string, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /engine/v1/models", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"data": [{"id": "tiny"}]}`)
	})
	mux.HandleFunc("POST /engine/v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		body, _ := io.ReadAll(r.Body)
		message := script(r.Header.Get("Authorization") + string(body))
		if strings.Contains(string(body), "Too long.") {
			http.Error(w, "the prompt is too long", http.StatusBadRequest)
			return
		} else if reason, refused := message["refusal"].(string); refused {
			http.Error(w, reason, http.StatusBadRequest)
			return
		} else if message == nil {
			http.Error(w, "out of\x1b[2J memory", http.StatusInternalServerError)
			return
		}
		_ = json.MarshalWrite(w, map[string]any{
			"choices": []any{map[string]any{"index": 0, "message": message, "finish_reason": "stop"}},
			"usage":   map[string]any{"completion_tokens": 10},
		})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/engine/v1", requests
}

// refuses is the message of a script that has the engine answer 400.
var refuses = map[string]any{"refusal": "the schema is not supported"}

func says(text string) map[string]any { return map[string]any{"role": "assistant", "content": text} }

// evaluate returns what is printed, without the tables' padding.
func evaluate(ctx context.Context, t *testing.T, args string) (string, error) {
	t.Helper()
	var command Eval
	if _, err := kong.Must(&command).Parse(strings.Fields("prompts.jsonl " + args)); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err := command.run(ctx, &out, &out)
	return regexp.MustCompile(` +`).ReplaceAllString(out.String(), " "), err
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestEvalModes(t *testing.T) {
	inFolder(t, map[string]string{"prompts.jsonl": sums(12)})
	url, _ := scriptedEngine(t, func(body string) map[string]any {
		switch masked := strings.Contains(body, "response_format"); {
		case !strings.HasPrefix(body, "Bearer secret"):
			return nil
		case masked && strings.Contains(body, "It is seven"):
			return says(`{"sum": 7}`)
		case masked:
			return says(`{"sum": 8}`)
		case strings.Contains(body, "follows the schema"):
			return says(`{"total": 7}`)
		}
		return says("It is seven")
	})
	out, err := evaluate(t.Context(), t, "--api-key secret --backend "+url)
	if err != nil {
		t.Fatal(err, out)
	}
	const none, all = "0 (0–24) | ", "100 (76–100) | "
	wantAll(t, out, "60 of 60 requests", "tiny, at temperature 0", "Schema alone, 12 prompts",
		"| off | "+none+none+"| "+none+none+all+none+"10 (10–10)",
		"| strict | "+all+none+"+0 (-14 to +14) | "+all+none+none+none+"10 (10–10)",
		"| think-first | "+all+all+"+100 (+63 to +100) | "+none+none+none+none+"20 (20–20)",
		"| soft | "+none+none+"+0 (-14 to +14) | "+none+none+none+none+"30 (30–30)",
		"No winner: think-first and draft-first tie, with 100% accuracy. Clearly behind think-first: off, strict and soft.")
}

func TestEvalModels(t *testing.T) {
	script := func(body string) map[string]any {
		if strings.Contains(body, `"model":"new"`) {
			return says(`{"sum": 7}`)
		}
		return says(`{"sum": 8}`)
	}
	url, _ := scriptedEngine(t, script)
	for n, want := range map[int]string{
		5: "No winner: new has 100% accuracy, but its difference from old is within noise.",
		6: "Best: new, with 100% accuracy. It is clearly ahead of old.",
	} {
		inFolder(t, map[string]string{"prompts.jsonl": sums(n)})
		out, _ := evaluate(t.Context(), t, "--model old --model new --backend "+url)
		wantAll(t, out, want)
		if page, _ := os.ReadFile("logitgate-eval/report.html"); strings.Contains(string(page), `class="best"`) != (n == 6) {
			t.Errorf("with %d prompts, the page is wrong about whether a row is best", n)
		}
	}
	inFolder(t, map[string]string{"prompts.jsonl": sums(6)})
	other, requests := scriptedEngine(t, script)
	out, _ := evaluate(t.Context(), t, "--backend "+url+" --backend "+other)
	if wantAll(t, out, "| tiny at 127.0.0.1:", "None is best"); requests.Load() != 6 {
		t.Errorf("the second backend had %d requests", requests.Load())
	}
}

func TestEvalSuppressedCalls(t *testing.T) {
	inFolder(t, map[string]string{"prompts.jsonl": `{"prompt": "Count.", ` + sumSchema +
		`, "tools": [{"type": "function", "function": {"name": "count"}}], "calls": [{"name": "count", "arguments": {}}]}`})
	url, _ := scriptedEngine(t, func(body string) map[string]any {
		if strings.Contains(body, `"type":"json_schema","json_schema"`) {
			return says(`{"sum": 0}`)
		} else if strings.Contains(body, `"tools"`) {
			return map[string]any{"tool_calls": []any{map[string]any{"id": "1", "function": map[string]any{"name": "count", "arguments": "{}"}}}}
		}
		return says(`{"sum": 3}`)
	})
	for _, joint := range []string{"", "--format hermes"} {
		out, err := evaluate(t.Context(), t, joint+" --backend "+url)
		if err != nil {
			t.Fatal(err, out)
		}
		wantAll(t, out, "Tools alone, 1 prompt", "Schema alone, 1 prompt", "Tools and schema, 1 prompt", "Over all prompts",
			"Tool-free hallucination (heuristic) | Frozen required tool |", "| strict | 0 | 0 | 0 | 0 | 0 |", "| bare | 1 | 0 | 0 | 0 | 0 |")
	}
}

func TestEvalResumes(t *testing.T) {
	inFolder(t, map[string]string{"prompts.jsonl": sums(6), "policy.yaml": "version: 1"})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var asked atomic.Int64
	url, requests := scriptedEngine(t, func(string) map[string]any {
		if asked.Add(1) == 6 {
			interrupt()
		}
		return says(`{"sum": 7}`)
	})
	args := "--modes off,strict --concurrency 1 --backend " + url
	out, err := evaluate(ctx, t, args)
	if wantAll(t, out, "Schema alone, 2 prompts", "Incomplete: 4 of 6 prompts"); !errors.Is(err, ErrFindings) {
		t.Fatalf("an interrupted run ended with %v", err)
	}
	journal, _ := os.ReadFile("logitgate-eval/replies.jsonl")
	if err := os.WriteFile("logitgate-eval/replies.jsonl", journal[:len(journal)-9], 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		prompts, flags string
		requests       int64
		want           string
	}{
		{sums(6), "", 8, "Reusing 4 of 12"},
		{sums(6), "", 0, "No winner: off and strict tie, with 100%"},
		{strings.ReplaceAll(sums(6), "7", "8"), "", 0, "None is best"},
		{strings.Replace(sums(7), "Add.", "Sum.", 1), "", 2, "7 prompts"},
		{sums(1), " --max-tokens 9", 2, "1 prompt"},
		{sums(1), " --temperature 0.5", 2, "1 prompt"},
		{sums(1), " --model other", 2, "1 prompt"},
		{sums(1), " --policy policy.yaml", 2, "1 prompt"},
	} {
		requests.Store(0)
		if err := os.WriteFile("prompts.jsonl", []byte(c.prompts), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := evaluate(t.Context(), t, args+c.flags)
		if wantAll(t, out, c.want); err != nil || requests.Load() != c.requests {
			t.Errorf("%+v: %d requests, %v", c, requests.Load(), err)
		}
	}
}

func TestEvalKeepsFailuresOutOfTheFigures(t *testing.T) {
	inFolder(t, map[string]string{"prompts.jsonl": sums(2) + strings.ReplaceAll(sums(100), "Add.", "Fail.")})
	url, requests := scriptedEngine(t, func(body string) map[string]any {
		if strings.Contains(body, "Fail.") {
			return nil
		}
		return says(`{"sum": 7}`)
	})
	out, err := evaluate(t.Context(), t, "--modes strict --concurrency 1 --backend "+url)
	wantAll(t, out, "2 prompts\n", "| strict | 100 (34–100) | 100 (34–100)",
		"20 requests failed. The first was prompt 3 (strict, schema alone): status 500: out of [2J memory")
	if !errors.Is(err, ErrFindings) || requests.Load() != 22 {
		t.Errorf("%d requests, %v", requests.Load(), err)
	}
}

func TestEvalGetsPastRefusedPrompts(t *testing.T) {
	inFolder(t, map[string]string{"prompts.jsonl": strings.ReplaceAll(sums(15), "Add.", "Too long.") + sums(3)})
	url, _ := scriptedEngine(t, func(string) map[string]any { return says(`{"sum": 7}`) })
	out, err := evaluate(t.Context(), t, "--modes strict,bare --concurrency 1 --backend "+url)
	if wantAll(t, out, "Schema alone, 3 prompts", "15 of 18 prompts", "30 requests failed", "status 400"); !errors.Is(err, ErrFindings) {
		t.Errorf("the run ended with %v", err)
	}
}

func TestEvalDoesNotBlameTheModelForItsReviewer(t *testing.T) {
	inFolder(t, map[string]string{"prompts.jsonl": sums(1), "policy.yaml": `{version: 1, schemas: {answer: {rules: [
  {name: kind, message: Be kind., review: {instructions: It is kind., model: critic}}]}}}`})
	url, _ := scriptedEngine(t, func(body string) map[string]any {
		if strings.Contains(body, "critic") {
			return nil
		}
		return says(`{"sum": 7}`)
	})
	out, err := evaluate(t.Context(), t, "--modes strict --policy policy.yaml --backend "+url)
	wantAll(t, out, "Incomplete: 1 of 1", "the reviewer answered with status 500")
	if journal, _ := os.ReadFile("logitgate-eval/replies.jsonl"); !errors.Is(err, ErrFindings) || len(journal) > 0 {
		t.Errorf("the run ended with %v, and kept %s", err, journal)
	}
}

func TestEvalQuotesAnErrorHarmlessly(t *testing.T) {
	inFolder(t, map[string]string{"prompts.jsonl": sums(1)})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no\x1b[2J models", http.StatusInternalServerError)
	}))
	defer server.Close()
	if _, err := evaluate(t.Context(), t, "--backend "+server.URL); err == nil || !strings.Contains(err.Error(), "status 500: no [2J models") {
		t.Errorf("got %q", err)
	}
}

// Later releases must read and write these lines.
func TestEvalFiles(t *testing.T) {
	inFolder(t, map[string]string{"prompts.jsonl": sums(1)})
	url, _ := scriptedEngine(t, func(string) map[string]any { return says("7") })
	if out, err := evaluate(t.Context(), t, "--modes bare --backend "+url); err != nil {
		t.Fatal(err, out)
	}
	journal, _ := os.ReadFile("logitgate-eval/replies.jsonl")
	wantAll(t, string(journal), `{"key":"`,
		`-0","id":"prompt 1","setup":"schema alone","model":"tiny","mode":"bare","reply":{"text":"7","completion_tokens":10,"seconds":`)
	for _, name := range []string{"replies.jsonl", "report.html"} {
		if info, err := os.Stat("logitgate-eval/" + name); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not private: %v, %v", name, info, err)
		}
	}
}

func TestEvalPageKeepsTextAsText(t *testing.T) {
	const markup = `</dd></svg></style><script>alert(1)</script><img/src=x/onerror=alert(1)>`
	inFolder(t, map[string]string{"prompts.jsonl": fmt.Sprintf(
		`{"id": %[1]q, "group": %[1]q, "prompt": %[1]q, "schema": {"enum": [%[1]q]}, "answer": %[1]q}`, markup)})
	url, _ := scriptedEngine(t, func(string) map[string]any { return says("Model: " + markup) })
	if out, err := evaluate(t.Context(), t, "--modes off,soft --model a,"+markup+" --backend "+url); err != nil {
		t.Fatal(err, out)
	}
	page, _ := os.ReadFile("logitgate-eval/report.html")
	wantAll(t, string(page), "Model: &lt;/dd&gt;&lt;/svg&gt;&lt;/style&gt;&lt;script&gt;alert(1)", `<rect class="invalid" x="0.00%" width="100.00%"`)
	if found := regexp.MustCompile(`<script|<img|<link|href=|url\(|ZgotmplZ`).Find(page); found != nil {
		t.Errorf("the page has %s", found)
	}
}

func TestEvalWrongCalls(t *testing.T) {
	example, err := os.ReadFile("../../../examples/eval/support.jsonl") // good input, so that each error is the flag's
	if err != nil {
		t.Fatal(err)
	}
	inFolder(t, map[string]string{"prompts.jsonl": string(example)})
	url, _ := scriptedEngine(t, func(string) map[string]any { return nil })
	for args, want := range map[string]string{
		"--modes fast":                  "--modes: ",
		"--modes off,off":               "off twice",
		"--concurrency 0":               "must be positive",
		"--temperature NaN":             "--temperature",
		"--model a,a":                   "given twice",
		"--model a,b,c --backend other": "2 backends for 3 models",
		"--backend other":               "not a URL",
		"--without other":               "not a URL",
		"--without other --model a,b":   "one model",
		"--modes bare --without " + url: "with itself",
		"--format nobody":               "the format",
	} {
		if _, err := evaluate(t.Context(), t, "--backend "+url+" "+args); !errors.Is(err, ErrUsage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
