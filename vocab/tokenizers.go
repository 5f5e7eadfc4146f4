//go:build tokenizers

package vocab

// #cgo LDFLAGS: -L${SRCDIR}/../build/lib
import "C"

import (
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/daulet/tokenizers"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A library owns a tokenizer in Rust's heap.
type library struct{ tokenizer *tokenizers.Tokenizer }

// modelTokenizer returns the split that a tokenizer.json defines. It reads the
// file on first use, because that costs more than the whole of Load.
func modelTokenizer(path string, read func() ([]byte, error)) func(text string) ([]int32, error) {
	open := sync.OnceValues(func() (*library, error) { return openLibrary(path, read) })
	return func(text string) ([]int32, error) {
		l, err := open()
		if err != nil {
			return nil, fmt.Errorf("tokenizer %s: %w", path, err)
		}
		ids := l.tokenizer.EncodeWithOptions(text, false).IDs
		runtime.KeepAlive(l)
		tokens := make([]int32, len(ids))
		for i, id := range ids {
			tokens[i] = int32(id)
		}
		return tokens, nil
	}
}

// openLibrary loads a tokenizer without the stages that add to a text or change it.
func openLibrary(path string, read func() ([]byte, error)) (*library, error) {
	data, err := read()
	if err != nil {
		return nil, err
	}
	var file map[string]jsontext.Value
	if err := parseJSON(path, data, &file); err != nil {
		return nil, err
	}
	for _, stage := range []string{"truncation", "padding", "post_processor"} {
		delete(file, stage)
	}
	for _, stage := range []string{"normalizer", "pre_tokenizer"} {
		if file[stage].Kind() != '{' {
			continue
		}
		var step map[string]any
		err := json.Unmarshal(file[stage], &step)
		if err != nil {
			return nil, err
		}
		if !makeVerbatim(step) {
			delete(file, stage)
			continue
		}
		file[stage], err = json.Marshal(step)
		if err != nil {
			return nil, err
		}
	}
	data, err = json.Marshal(file, jsontext.AllowDuplicateNames(true))
	if err != nil {
		return nil, err
	}
	// This option has special tokens' spellings split like any other text.
	tokenizer, err := tokenizers.FromBytes(data, tokenizers.WithEncodeSpecialTokens())
	if err != nil {
		return nil, err
	}
	l := &library{tokenizer}
	runtime.AddCleanup(l, func(t *tokenizers.Tokenizer) { _ = t.Close() }, tokenizer)
	return l, nil
}

// makeVerbatim stops a normalizer or pre-tokenizer from adding a leading
// space. It returns false for a step whose only job is to change the text.
func makeVerbatim(step map[string]any) bool {
	switch step["type"] {
	case "Sequence":
		for key, value := range step {
			if steps, ok := value.([]any); ok {
				step[key] = slices.DeleteFunc(steps, func(inner any) bool {
					object, ok := inner.(map[string]any)
					return ok && !makeVerbatim(object)
				})
			}
		}
	case "ByteLevel":
		step["add_prefix_space"] = false
	case "Metaspace":
		delete(step, "add_prefix_space")
		step["prepend_scheme"] = "never"
	case "Replace":
		return step["content"] == "▁"
	case "Prepend", "Strip", "StripAccents", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Nmt", "Precompiled":
		return false
	}
	return true
}
