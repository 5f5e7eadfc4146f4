// Command sampling times the CPU device beside xgrammar and PyTorch, on the same masks and logits.
// The script run, beside it, sets up the peers and starts it.
package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"logitgate/internal/testkit/corpus"
	"logitgate/mask"
	"logitgate/sampler"
	"logitgate/vocab"
)

const (
	// steps is the number of replayed decoding steps. Every batch size works through all of them.
	steps = 256
	// rounds is how often a measurement repeats. The fastest round counts.
	rounds = 7

	temperature = 0.8
	topP        = 0.9
)

// A trial is one line of the tables. Its JSON form tells peers.py what to time.
type trial struct {
	Sample  bool   `json:"sample"` // mask plus top-p, rather than the mask alone
	Logits  string `json:"logits"`
	Type    string `json:"type"`
	Batch   int    `json:"batch"`
	Threads int    `json:"threads"`

	format           sampler.Type
	read, ours, peer float64 // microseconds a batch: to read the logits once, and for each side's work
}

func (t *trial) file() string { return t.Logits + "." + t.Type }

func main() {
	corpora := flag.String("corpora", os.Getenv(corpus.Variable), "the folder that holds maskbench/ and tokenizers/")
	python := flag.String("python", "", "a Python that has xgrammar and torch; without it only our side runs")
	script := flag.String("peers", "bench/sampling/peers.py", "the script that times the peers")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*corpora, *python, *script); err != nil {
		log.Fatal("sampling: ", err)
	}
}

func run(corpora, python, script string) error {
	if corpora == "" {
		return errors.New("set LOGITGATE_CORPORA to the folder that holds maskbench/ and tokenizers/")
	}
	v, err := vocab.Load(corpus.TokenizerFolder(corpora, "llama3.1"))
	if err != nil {
		return err
	}
	replayed, err := replay(v, corpora)
	if err != nil {
		return err
	}
	sparse := 0
	var words []uint32
	for _, s := range replayed {
		dense := make([]uint32, mask.Words(v.Size()))
		s.mask.Fill(dense)
		words = append(words, dense...)
		if _, ok := s.mask.Sparse(); ok {
			sparse++
		}
	}
	// The inputs that both sides get, by the name of the file from which the peers read them.
	files := map[string][]byte{}
	files["masks"], err = binary.Append(nil, binary.LittleEndian, words)
	if err != nil {
		return err
	}

	device, trials := sampler.NewCPU(), plan()
	fmt.Printf("Device: %s. Vocabulary: %d. Masks: %d from MaskBench, %d of them sparse. Temperature %v, top-p %v.\n",
		device.Name(), v.Size(), steps, sparse, temperature, topP)
	for _, t := range trials {
		if files[t.file()] == nil {
			files[t.file()] = makeLogits(replayed, v.Size(), t.Logits == "peaked", t.format)
		}
		if err := t.measure(device, replayed, files[t.file()]); err != nil {
			return err
		}
	}
	if python != "" {
		if err := measurePeers(exec.Command(python, script), trials, files); err != nil {
			return err
		}
	}
	report(trials)
	return nil
}

// plan returns the trials, in the order of the tables.
func plan() []*trial {
	var trials []*trial
	for _, work := range []trial{{Logits: "peaked"}, {Sample: true, Logits: "peaked"}, {Sample: true, Logits: "flat"}} {
		for _, format := range []sampler.Type{sampler.Float32, sampler.BFloat16} {
			for _, threads := range slices.Compact([]int{1, runtime.GOMAXPROCS(0)}) {
				for _, batch := range []int{1, 32, 256} {
					t := work
					t.format = format
					t.Type = format.String()
					t.Threads = threads
					t.Batch = batch
					trials = append(trials, &t)
				}
			}
		}
	}
	return trials
}

// measurePeers hands the inputs to peers.py in a temporary folder, and the trials on its standard input.
func measurePeers(peers *exec.Cmd, trials []*trial, files map[string][]byte) (err error) {
	folder, err := os.MkdirTemp("", "logitgate-sampling")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
			return err
		}
	}
	request, err := json.Marshal(map[string]any{
		"folder": folder, "steps": steps, "rounds": rounds, "temperature": temperature, "top_p": topP, "trials": trials,
	})
	if err != nil {
		return err
	}
	peers.Stdin = bytes.NewReader(request)
	peers.Stderr = os.Stderr
	output, err := peers.Output()
	if err != nil {
		return fmt.Errorf("%v: %w", peers, err)
	}
	var reply struct {
		Versions string
		Times    []float64
	}
	if err := json.Unmarshal(output, &reply); err != nil {
		return fmt.Errorf("the output of %v: %w", peers, err)
	}
	fmt.Printf("Peers: %s.\n", reply.Versions)
	for i, t := range trials {
		t.peer = reply.Times[i]
	}
	return nil
}

func report(trials []*trial) {
	fmt.Println("Times are microseconds a batch; in brackets, as a multiple of reading its logits once on as many threads.")
	for i, t := range trials {
		if i == 0 || t.Sample != trials[i-1].Sample {
			title, peer := "Mask in place", "xgrammar"
			if t.Sample {
				title = "Mask plus top-p"
				peer = "xgrammar + PyTorch"
			}
			fmt.Printf("\n%s\n\n| Logits | Type | Threads | Batch | Read | logitgate | %s | Speed-up |\n", title, peer)
			fmt.Println(strings.Repeat("|---", 8) + "|")
		}
		peer := "- | -"
		if t.peer > 0 {
			peer = fmt.Sprintf("%.1f (%.1f×) | %.1f×", t.peer, t.peer/t.read, t.peer/t.ours)
		}
		fmt.Printf("| %s | %s | %d | %d | %.1f | %.1f (%.1f×) | %s |\n",
			t.Logits, t.Type, t.Threads, t.Batch, t.read, t.ours, t.ours/t.read, peer)
	}
}
