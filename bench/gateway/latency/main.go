// Latency times requests to an instant backend, directly and through the real gateway, turn and turn about.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const (
	chat        = "/v1/chat/completions"
	responses   = "/v1/responses"
	messages    = "/v1/messages"
	completions = "/v1/completions"
	warmUp      = 200
	chunks      = 32
	weather     = `{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`
	call        = `{"role":"assistant","tool_calls":[{"id":"1","type":"function",` +
		`"function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}}]}`
)

// A workload is one kind of request. The query in its path tells the backend how to reply.
type workload struct{ name, path, body string }

func text(kibibytes int) string { return `"` + strings.Repeat(`Lorem ipsum it\n`, kibibytes*64) + `"` }

// prompt returns a request that both chat and Messages take.
func prompt(kibibytes int, more string) string {
	return `{"model":"m","max_tokens":99,"messages":[{"role":"user","content":` + text(kibibytes) + `}]` + more + `}`
}

// input returns a request of Responses.
func input(kibibytes int, more string) string {
	return `{"model":"m","input":[{"role":"user","content":` + text(kibibytes) + `}]` + more + `}`
}

var workloads = []workload{
	{"Another route, 2 KiB", "/v1/embeddings", prompt(2, "")},
	{"Chat, 2 KiB", chat, prompt(2, "")},
	{"Chat, 64 KiB", chat, prompt(64, "")},
	{fmt.Sprintf("Chat, 2 KiB, to the last of %d chunks", chunks), chat + "?stream", prompt(2, `,"stream":true`)},
	{"Responses, 2 KiB", responses, input(2, "")},
	{"Responses, 64 KiB", responses, input(64, "")},
	{"Messages, 2 KiB", messages, prompt(2, "")},
	{"Messages, 64 KiB", messages, prompt(64, "")},
	{"Completions, 2 KiB", completions, `{"model":"m","prompt":` + text(2) + `}`},
	{"A checked call in chat, 2 KiB (not pass-through)", chat + "?call",
		prompt(2, `,"tools":[{"type":"function","function":{"name":"weather","parameters":`+weather+`}}]`)},
	{"The same in Responses", responses + "?call",
		input(2, `,"tools":[{"type":"function","name":"weather","parameters":`+weather+`}]`)},
	{"The same in Messages", messages + "?call", prompt(2, `,"tools":[{"name":"weather","input_schema":`+weather+`}]`)},
}

func backend(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	message := `{"role":"assistant","content":"It stays dry."}`
	switch r.URL.RawQuery {
	case "stream":
		w.Header().Set("Content-Type", "text/event-stream")
		for range chunks {
			fmt.Fprint(w, `data: {"id":"1","choices":[{"index":0,"delta":{"content":"dry "},"finish_reason":null}]}`+"\n\n")
			_ = http.NewResponseController(w).Flush()
		}
		fmt.Fprint(w, `data: {"id":"1","choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
		return
	case "call":
		message = call
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":"1","choices":[{"index":0,"message":%s,"finish_reason":"stop"}],"usage":{"total_tokens":9}}`, message)
}

func main() {
	binary := flag.String("binary", "bin/logitgate", "the logitgate to run")
	requests := flag.Int("requests", 5000, "how many to time, for each workload and path")
	flag.Parse()
	if err := run(*binary, max(1, *requests)); err != nil {
		log.Fatal(err)
	}
}

func run(binary string, requests int) error {
	direct := httptest.NewServer(http.HandlerFunc(backend))
	defer direct.Close()
	gateway := exec.Command(binary, "gateway", "--backend", direct.URL, "--listen", "127.0.0.1:0", "--log-format", "json")
	logs, err := gateway.StderrPipe()
	if err != nil {
		return err
	}
	if err := gateway.Start(); err != nil {
		return err
	}
	defer func() {
		_ = gateway.Process.Kill()
		_ = gateway.Wait()
	}()
	// The first line of its log says which port it took.
	var serving struct{ Address string }
	line, _ := bufio.NewReader(logs).ReadBytes('\n')
	if err := json.Unmarshal(line, &serving); err != nil {
		return fmt.Errorf("the gateway did not start: %s", line)
	}

	fmt.Println("| Request | Direct, median ms | Gateway, median ms | Added at the median | Added at p99 |")
	fmt.Println("|---|--:|--:|--:|--:|")
	for _, w := range workloads {
		plain, relayed, err := w.measure(direct.URL, "http://"+serving.Address, requests)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		median, p99 := requests/2, requests*99/100
		fmt.Printf("| %s | %.3f | %.3f | %.3f | %.3f |\n",
			w.name, plain[median], relayed[median], relayed[median]-plain[median], relayed[p99]-plain[p99])
	}
	return nil
}

// measure returns the sorted milliseconds of so many requests, straight to the backend and through the gateway.
func (w workload) measure(backendURL, gatewayURL string, requests int) (plain, relayed []float64, err error) {
	for i := range warmUp + requests {
		plainTime, plainErr := post(backendURL+w.path, w.body)
		relayedTime, relayedErr := post(gatewayURL+w.path, w.body)
		if err := errors.Join(plainErr, relayedErr); err != nil {
			return nil, nil, err
		}
		if i >= warmUp {
			plain = append(plain, plainTime.Seconds()*1e3)
			relayed = append(relayed, relayedTime.Seconds()*1e3)
		}
	}
	slices.Sort(plain)
	slices.Sort(relayed)
	return plain, relayed, nil
}

func post(url, body string) (time.Duration, error) {
	start := time.Now()
	response, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return time.Since(start), err
}
