// Package input reads the files that commands are given: documents, schemas, grammars and case files.
//
// One file may give several things to work on, as an OpenAPI document does, and one schema may take several files.
// Documents gives them to the commands that speak about a schema's text, and Specs to those that compile it.
package input

import (
	"fmt"
	"io"
	"os"
	"sync"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/textfile"
)

// MaxSize leaves room for the largest schema and its tests, and keeps a model's weights out of memory.
const MaxSize = 64 << 20

// standardInput is the path that stands for it.
const standardInput = "-"

// readStandardInput keeps the text, since a command may read a file more than once.
var readStandardInput = sync.OnceValues(func() (string, error) { return ReadAll(os.Stdin) })

// Stat is os.Stat for a path that ReadFile takes.
func Stat(path string) (os.FileInfo, error) {
	if path == standardInput {
		return os.Stdin.Stat()
	}
	return os.Stat(path)
}

// ReadFile returns the text of a file, or of standard input for "-", without its byte-order mark.
func ReadFile(path string) (string, error) {
	if path == standardInput {
		return readStandardInput()
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return ReadAll(file)
}

// ReadAll is ReadFile for a file that is open, such as standard input.
func ReadAll(file io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return "", err
	}
	if len(content) > MaxSize {
		return "", fmt.Errorf("the file is larger than %d bytes", MaxSize)
	}
	return string(textfile.Decode(content)), nil
}

// ReadDocument reads a file of JSON or YAML. Its content decides which, so that a pipe can carry either.
func ReadDocument(path string) (*jsonvalue.Value, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseDocument(path, text)
}
