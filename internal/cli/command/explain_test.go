package command

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"logitgate/client"
	pb "logitgate/proto/logitgate/v1"
)

const smallReceipt = `{"ending": "ENDING_FINISHED", "tokens": 1, "spans": [{"text": "red", "value": {"mass": 0.5}}]}`

// runExplain has the file named stdin as its standard input.
func runExplain(t *testing.T, args string) (string, error) {
	t.Helper()
	var command Explain
	parseFlags(t, &command, args)
	in, err := os.Open("stdin")
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	var out strings.Builder
	err = command.run(in, &out)
	return out.String(), err
}

func TestExplainReads(t *testing.T) {
	inFolder(t, map[string]string{"stdin": smallReceipt, "other.json": strings.Replace(smallReceipt, "red", "green", 1)})
	for args, want := range map[string]string{"": "│ red\n", "-": "│ red\n", "other.json": "│ green\n", "--html": ">red</mark>"} {
		if out, err := runExplain(t, args); err != nil || !strings.Contains(out, want) || strings.Contains(out, "\x1b") {
			t.Errorf("%q: got %q and %v, want %q without colour", args, out, err, want)
		}
	}
	for _, args := range []string{"absent.json", "--request-id a", "--request-id a --address unix:///a other.json"} {
		if _, err := runExplain(t, args); !errors.Is(err, ErrUsage) {
			t.Errorf("%q: got %v, want a wrong call", args, err)
		}
	}
}

func TestExplainFetches(t *testing.T) {
	inFolder(t, map[string]string{"stdin": ""})
	socket, err := filepath.Abs("s")
	if err != nil {
		t.Fatal(err)
	}
	address := "unix://" + socket
	launchSidecar(t, address, "")
	awaitReady(t, address)
	if _, err := runExplain(t, "--request-id r1 --address "+address); err == nil || !strings.Contains(err.Error(), "no receipt has this request id") {
		t.Fatalf("got %v before the request", err)
	}

	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	sidecar, err := client.Dial(t.Context(), address, "")
	must(err)
	defer sidecar.Close()
	grammar, err := sidecar.Compile(t.Context(), client.JSONSchema(colorSchema))
	must(err)
	stream, err := sidecar.Open(t.Context())
	must(err)
	_, err = stream.Masks(t.Context(), stream.Start(grammar, client.Options{Receipt: &pb.ReceiptOptions{RequestId: "r1", SchemaName: "color"}}))
	must(errors.Join(err, stream.Close()))

	awaitThat(t, "the receipt", func() bool {
		out, _ := runExplain(t, "--request-id r1 --address "+address)
		return strings.HasPrefix(out, "Receipt for color: cut short, 0 tokens, request r1\n")
	})
}
