package manual

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var withModel = flag.Bool("model", false, "also run the tutorial's steps that need a model, with the python on the PATH")

// firstModelStep is the heading from which the tutorial needs PyTorch and a download.
const firstModelStep = "## 4. Ask a model"

var consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```")

// An exchange is a command of the tutorial, and the standard output that is shown after it.
type exchange struct {
	command string
	output  string
}

func TestTutorial(t *testing.T) {
	repository := os.DirFS(root)
	// The tutorial builds the binary itself. Listing every folder makes go test drop a cached result when a source changes.
	markdownFiles(t, repository)

	page := read(t, repository, "docs/start/tutorial.md")
	withoutModel, _, found := strings.Cut(page, firstModelStep)
	if !found {
		t.Fatalf("the tutorial has no heading %q", firstModelStep)
	}
	if !*withModel {
		page = withoutModel
	}
	exchanges := parseExchanges(t, page)
	if !slices.ContainsFunc(exchanges, func(e exchange) bool { return e.output != "" }) {
		t.Fatal("the tutorial shows no output")
	}
	for i, got := range runInOneShell(t, exchanges) {
		if shown := exchanges[i]; got != shown.output {
			t.Errorf("$ %sprints:\n%sbut the tutorial shows:\n%s", shown.command, got, shown.output)
		}
	}
}

// parseExchanges reads a page's console blocks. A command is a line after "$ ", with its here-document up to END.
func parseExchanges(t *testing.T, page string) (exchanges []exchange) {
	t.Helper()
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		if !strings.HasPrefix(block[1], "$ ") {
			t.Fatalf("a console block does not start with a command:\n%s", block[1])
		}
		inDocument := false
		for line := range strings.Lines(block[1]) {
			command, isCommand := strings.CutPrefix(line, "$ ")
			switch {
			case inDocument:
				exchanges[len(exchanges)-1].command += line
				inDocument = line != "END\n"
			case isCommand:
				exchanges = append(exchanges, exchange{command: command})
				inDocument = strings.Contains(command, "<<")
			default:
				exchanges[len(exchanges)-1].output += line
			}
		}
	}
	return exchanges
}

// runInOneShell runs the commands from the root of the repository, and returns the standard output of each.
func runInOneShell(t *testing.T, exchanges []exchange) []string {
	t.Helper()
	var script strings.Builder
	for _, e := range exchanges {
		script.WriteString(e.command)
		script.WriteString("printf '\\0'\n") // which ends each output
		// The reader's install of the package holds the program, and our editable one does not.
		script.WriteString("export LOGITGATE_BINARY=$work/logitgate\n")
	}

	// Each flag has a variable, so the caller's own would change what the commands do.
	isOurs := func(variable string) bool { return strings.HasPrefix(variable, "LOGITGATE_") }
	var stderr strings.Builder
	shell := exec.CommandContext(t.Context(), "bash", "-c", script.String())
	shell.Dir = root
	shell.Env = append(slices.DeleteFunc(os.Environ(), isOurs), "TMPDIR="+t.TempDir())
	shell.Stderr = &stderr
	shell.WaitDelay = time.Minute
	stdout, err := shell.Output()
	if stderr.Len() > 0 {
		t.Logf("standard error:\n%s", &stderr)
	}
	outputs := strings.Split(string(stdout), "\x00")
	if err != nil || len(outputs) != len(exchanges)+1 {
		t.Fatalf("the shell ran %d of %d commands: %v", len(outputs)-1, len(exchanges), err)
	}
	return outputs[:len(exchanges)]
}
