package eval

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/spec/textfile"
)

// A Journal is a file of replies, each under a digest of all that went into its request. So a run finds those of
// an earlier one only where it would ask exactly the same.
type Journal struct {
	file     *os.File
	replies  map[string]*reply // as of opening
	refusals map[string]string
}

// A reply is what a client got. The journal holds it ungraded, so that expectations can be mended without asking again.
type reply struct {
	Text        string  `json:"text,omitempty"`
	Calls       []call  `json:"calls,omitempty"`
	CutOff      bool    `json:"cut_off,omitzero"`
	Rejected    string  `json:"rejected,omitempty"`         // why the gateway passed nothing on
	CallMissing bool    `json:"call_missing,omitzero"`      // it was rejected because the model made no call
	Dropped     bool    `json:"dropped_keys,omitzero"`      // the gateway took invented keys out
	Tokens      int     `json:"completion_tokens,omitzero"` // of all passes
	Seconds     float64 `json:"seconds"`
}

type call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// version1CallMissing is how the first release, whose journals have no call_missing, ends such a rejection.
const version1CallMissing = ": a tool must be called"

// An entry is one line. Only its key and its reply or refusal are read back; the rest is for people.
type entry struct {
	Key   string `json:"key"`
	ID    string `json:"id"`
	Setup setup  `json:"setup"`
	Model string `json:"model"`
	Mode  string `json:"mode"`
	Reply *reply `json:"reply,omitzero"`
	// Refusal is why the engine would not take the request. It is asked again, but may be down by then.
	Refusal string `json:"refusal,omitempty"`
}

// OpenJournal creates the file if need be. It passes over a line that a crash has torn, whose request is then made again.
func OpenJournal(path string) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(file)
	if err == nil && len(text) > 0 && text[len(text)-1] != '\n' {
		_, err = file.WriteString("\n") // or the next entry would join the torn line
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	j := &Journal{file: file, replies: map[string]*reply{}, refusals: map[string]string{}}
	for line := range bytes.Lines(textfile.Decode(text)) {
		var e entry
		if json.Unmarshal(line, &e) != nil {
			continue
		}
		if e.Reply == nil {
			j.refusals[e.Key] = e.Refusal
			continue
		}
		if strings.HasSuffix(e.Reply.Rejected, version1CallMissing) {
			e.Reply.CallMissing = true
		}
		j.replies[e.Key] = e.Reply
	}
	return j, nil
}

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

// fill gives the trials their replies, and returns those for which it has none.
func (j *Journal) fill(trials []*trial) (pending []*trial) {
	for _, t := range trials {
		t.reply = j.replies[t.key]
		if t.reply == nil {
			t.refusal = j.refusals[t.key]
			pending = append(pending, t)
		}
	}
	return pending
}

func (j *Journal) add(e entry) error {
	line, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = j.file.Write(append(line, '\n'))
	}
	return err
}
