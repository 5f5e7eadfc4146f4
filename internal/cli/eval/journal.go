package eval

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Journal is a file of replies, each under a digest of all that went into its request. So a run finds those of
// an earlier one only where it would ask exactly the same.
type Journal struct {
	file    *os.File
	replies map[string]*reply // as of opening
}

// An entry is one line. Only its key and reply are read back; the rest is for people.
type entry struct {
	Key   string `json:"key"`
	ID    string `json:"id"`
	Setup setup  `json:"setup"`
	Model string `json:"model"`
	Mode  string `json:"mode"`
	Reply *reply `json:"reply"`
}

// OpenJournal creates the file if need be. It passes over a line that a crash has torn, whose request is then made again.
func OpenJournal(path string) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(file)
	if err == nil && len(text) > 0 && text[len(text)-1] != '\n' {
		_, err = file.WriteString("\n")
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	j := &Journal{file: file, replies: map[string]*reply{}}
	for line := range bytes.Lines(text) {
		var e entry
		if json.Unmarshal(line, &e) == nil {
			j.replies[e.Key] = e.Reply
		}
	}
	return j, nil
}

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

func (j *Journal) add(e entry) error {
	line, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = j.file.Write(append(line, '\n'))
	}
	return err
}
