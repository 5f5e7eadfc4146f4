package vocab

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/spec/textfile"
)

// The files beside a tokenizer that Load reads, if they are there.
const (
	tokenizerConfigName  = "tokenizer_config.json"
	modelConfigName      = "config.json"
	generationConfigName = "generation_config.json"
)

// tokenizerNames are what a model's tokenizer may be called, the best first. The last is tiktoken's or SentencePiece's.
var tokenizerNames = []string{"tokenizer.json", "tekken.json", "tiktoken.model", "tokenizer.model"}

// maxFileSize keeps a model's weights, named by mistake, out of memory. The
// largest tokenizers in common use take 35 MB.
const maxFileSize = 256 << 20

// Load reads a vocabulary from a tokenizer.json, a tekken.json or a tiktoken
// file, from a model folder, or from the Hugging Face model of that name, which
// may end in @REVISION. It takes every stop token that config.json,
// generation_config.json and tokenizer_config.json name beside the tokenizer.
// If generation_config.json names none, it adds the one that ends a turn in
// the chat template.
//
// A model's files come from the Hugging Face cache, and are downloaded to it as
// huggingface_hub would, under the same variables and with the same login.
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
		return findTokenizer(dir)
	case err != nil:
		return "", err
	case info.IsDir():
		return findTokenizer(source)
	}
	return filepath.Abs(source)
}

// findTokenizer returns the path of a folder's tokenizer. A GGUF file counts, so that its refusal names the cause.
func findTokenizer(dir string) (string, error) {
	for _, pattern := range slices.Concat(tokenizerNames, []string{"tekken*.json", "*.tiktoken", "*.gguf"}) {
		if names, _ := fs.Glob(os.DirFS(dir), pattern); len(names) > 0 {
			return filepath.Abs(filepath.Join(dir, names[0]))
		}
	}
	return "", fmt.Errorf("no tokenizer.json, tekken.json or tiktoken file in %s", dir)
}

// A tokenList is what a tokenizer's file says of its tokens.
type tokenList struct {
	names    tokenNames
	added    []addedToken
	decode   func(name []byte) []byte
	stop     tokenName                          // the format's own, if it has one
	open     bool                               // the model's special tokens follow these, and may have no names
	tokenize func(text string) ([]int32, error) // the model's own split, or nil

	dropsLeadingSpace bool
}

// sentencePieceStart is how protobuf writes a first piece such as <unk>, with its length and then that of its name.
var sentencePieceStart = regexp.MustCompile(`(?s)^\n.\n.[<\[]`)

func readTokens(path string) (*tokenList, error) {
	if filepath.Ext(path) == ".gguf" {
		return nil, errors.New("a GGUF file's tokenizer cannot be read: name the model that it was converted from")
	}
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	switch {
	case sentencePieceStart.Match(data):
		return nil, errors.New("a SentencePiece model cannot be read: use the tokenizer.json that transformers' " +
			"AutoTokenizer.from_pretrained(MODEL).save_pretrained(FOLDER) writes")
	case !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		return readTiktoken(data)
	}
	var file struct {
		tokenizerFile
		tekkenFile
	}
	if err := parseJSON(path, data, &file); err != nil {
		return nil, err
	}
	if len(file.Vocab) > 0 {
		return file.tokens()
	}
	return file.list(modelTokenizer(path, func() ([]byte, error) { return readFile(path) }))
}

func (f *tokenizerFile) list(tokenize func(text string) ([]int32, error)) (*tokenList, error) {
	decode, err := f.decoder()
	return &tokenList{
		names: f.Model.Vocab, added: f.AddedTokens, decode: decode, tokenize: tokenize,
		dropsLeadingSpace: f.dropsLeadingSpace(),
	}, err
}

// add names the added tokens, and more. Where two have one id, the tokenizer's own comes later, and wins.
func (l *tokenList) add(more []addedToken) error {
	l.added = slices.Concat(more, l.added)
	return l.names.setAll(l.added)
}

func loadFile(path string) (*Vocabulary, error) {
	list, err := readTokens(path)
	if err != nil {
		return nil, err
	}
	config, err := readConfig(filepath.Dir(path))
	if err != nil {
		return nil, err
	}

	if err := list.add(config.addedTokens()); err != nil {
		return nil, err
	}
	list.makeSpecial(config.specialNames())
	stops, err := config.stops(list)
	if err != nil {
		return nil, err
	}
	v, err := list.vocabulary(stops, config)
	if err != nil || len(config.generation.Stops) > 0 {
		return v, err
	}
	v.stopAtEndOfTurn()
	return v, nil
}

func (l *tokenList) vocabulary(stops []int32, config *config) (*Vocabulary, error) {
	var control []int32
	for _, token := range l.added {
		if token.Special {
			control = append(control, token.ID)
		}
	}
	tokens := make([][]byte, len(l.names))
	for id, name := range l.names {
		tokens[id] = l.decode(name)
	}
	// A control token is never decoded: its name is its spelling.
	for _, id := range slices.Concat(control, stops) {
		tokens[id] = l.names[id]
	}
	v, err := New(tokens, control, stops)
	if err != nil {
		return nil, err
	}
	for _, token := range l.added {
		v.added[token.Content] = token.ID
	}
	v.width = cmp.Or(config.width(), v.width)
	v.fingerprint = fingerprint(l.names)
	v.chatTemplate = string(config.tokenizer.Template)
	v.tokenize = l.tokenize
	// transformers builds another decoder if the configuration says so.
	v.dropsLeadingSpace = l.dropsLeadingSpace && (config.tokenizer.AddsSpace == nil || *config.tokenizer.AddsSpace)
	return v, nil
}

// readFile reads a file of a model folder.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", filepath.Base(path), maxFileSize>>20)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return textfile.Decode(data), err
}

func parseJSON(path string, data []byte, into any) error {
	// Looking for duplicate names would cost as much as the rest of the load.
	if err := json.Unmarshal(data, into, jsontext.AllowDuplicateNames(true)); err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	return nil
}
