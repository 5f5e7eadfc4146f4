package vocab

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/spec/textfile"
)

// The files of a model folder that Load reads. Only the first must exist.
const (
	tokenizerName        = "tokenizer.json"
	tokenizerConfigName  = "tokenizer_config.json"
	modelConfigName      = "config.json"
	generationConfigName = "generation_config.json"
)

// maxFileSize keeps a model's weights, named by mistake, out of memory. The
// largest tokenizers in common use take 35 MB.
const maxFileSize = 256 << 20

// Load reads a vocabulary from a tokenizer.json, a model folder, or the
// Hugging Face model of that name. It takes every stop token that config.json,
// generation_config.json and tokenizer_config.json name beside the tokenizer.
//
// A model's files come from the Hugging Face cache, and are downloaded to it
// when missing, as HF_HOME, HF_HUB_CACHE, HF_HUB_OFFLINE, HF_ENDPOINT and
// HF_TOKEN direct.
func Load(source string) (*Vocabulary, error) {
	path, err := locate(source)
	if err != nil {
		return nil, fmt.Errorf("tokenizer %s: %w", source, err)
	}
	v, err := loadFile(path)
	if err != nil {
		return nil, fmt.Errorf("tokenizer %s: %w", source, err)
	}
	return v, nil
}

// locate returns the path of source's tokenizer file.
func locate(source string) (string, error) {
	info, err := os.Stat(source)
	switch {
	case errors.Is(err, fs.ErrNotExist) && isModelName(source):
		dir, err := fetchModel(source)
		if err != nil {
			return "", fmt.Errorf("no such file or folder, and as a Hugging Face model: %w", err)
		}
		return filepath.Join(dir, tokenizerName), nil
	case err != nil:
		return "", err
	case info.IsDir():
		source = filepath.Join(source, tokenizerName)
	}
	return filepath.Abs(source)
}

func loadFile(path string) (*Vocabulary, error) {
	var file tokenizerFile
	if err := readJSON(path, &file); err != nil {
		return nil, err
	}
	decode, err := file.decoder()
	if err != nil {
		return nil, err
	}
	config, err := readConfig(filepath.Dir(path))
	if err != nil {
		return nil, err
	}

	// Where both files add a token with one id, tokenizer.json comes later, and wins.
	names := file.Model.Vocab
	added := slices.Concat(config.addedTokens(), file.AddedTokens)
	var control []int32
	for _, token := range added {
		if err := names.set(int64(token.ID), []byte(token.Content)); err != nil {
			return nil, err
		}
		if token.Special {
			control = append(control, token.ID)
		}
	}
	stops, err := config.stops(names)
	if err != nil {
		return nil, err
	}

	tokens := make([][]byte, len(names))
	for id, name := range names {
		tokens[id] = decode(name)
	}
	// A control token is never decoded: its name is its spelling.
	for _, id := range slices.Concat(control, stops) {
		tokens[id] = names[id]
	}
	v, err := New(tokens, control, stops)
	if err != nil {
		return nil, err
	}
	for _, token := range added {
		v.added[token.Content] = token.ID
	}
	v.width = cmp.Or(config.width(), v.width)
	v.fingerprint = fingerprint(names)
	v.chatTemplate = string(config.tokenizer.Template)
	v.tokenize = modelTokenizer(path)
	return v, nil
}

// readJSON reads a file of a model folder.
func readJSON(path string, into any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() > maxFileSize {
		return fmt.Errorf("%s is larger than %d MiB", filepath.Base(path), maxFileSize>>20)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return err
	}
	// Looking for duplicate names would cost as much as the rest of the load.
	if err := json.Unmarshal(textfile.Decode(data), into, jsontext.AllowDuplicateNames(true)); err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	return nil
}
