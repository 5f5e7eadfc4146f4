package vocab

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// config is what the files beside a tokenizer say about its tokens.
type config struct {
	model struct {
		modelConfig
		Text modelConfig `json:"text_config"` // a multimodal model's language part
	}
	generation modelConfig
	tokenizer  struct {
		Stop     tokenName            `json:"eos_token"`
		Added    map[int32]addedToken `json:"added_tokens_decoder"`
		Template chatTemplate         `json:"chat_template"`

		AddsSpace *bool          `json:"add_prefix_space"`
		Others    map[string]any `json:",embed"` //nolint:staticcheck // it knows only the tags of encoding/json
	}
}

type modelConfig struct {
	Stops tokenIDs `json:"eos_token_id"`
	Width uint32   `json:"vocab_size"`
}

// readConfig reads those of the files that the folder has.
func readConfig(dir string) (*config, error) {
	var c config
	read := func(name string, into any) error {
		path := filepath.Join(dir, name)
		data, err := readFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		return parseJSON(path, withoutInfinities(data), into)
	}
	return &c, errors.Join(
		read(modelConfigName, &c.model),
		read(generationConfigName, &c.generation),
		read(tokenizerConfigName, &c.tokenizer),
		c.readChatTemplate(dir),
	)
}

// stringOrInfinity finds the numbers that Python writes although JSON has none, and the strings that may seem to hold one.
var stringOrInfinity = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

// withoutInfinities makes them null. None is a value that is read here.
func withoutInfinities(data []byte) []byte {
	if !bytes.Contains(data, []byte("Infinity")) && !bytes.Contains(data, []byte("NaN")) {
		return data // the search would take a tenth of a second in a large file
	}
	return stringOrInfinity.ReplaceAllFunc(data, func(found []byte) []byte {
		if found[0] == '"' {
			return found
		}
		return []byte("null")
	})
}

func (c *config) width() int { return int(cmp.Or(c.model.Text.Width, c.model.Width)) }

// addedTokens returns the tokens that transformers adds to tokenizer.json's own.
func (c *config) addedTokens() []addedToken {
	var tokens []addedToken
	for id, token := range c.tokenizer.Added {
		token.ID = id
		tokens = append(tokens, token)
	}
	slices.SortFunc(tokens, func(a, b addedToken) int { return cmp.Compare(a.ID, b.ID) })
	return tokens
}

// stops returns every stop token that any of the files names.
func (c *config) stops(list *tokenList) ([]int32, error) {
	stops := slices.Concat(c.model.Stops, c.model.Text.Stops, c.generation.Stops)
	for _, id := range stops {
		if list.open && int(id) >= len(list.names) {
			_ = list.names.set(int64(id), nil) // an id that is too large is refused below
		}
		if id < 0 || int(id) >= len(list.names) {
			return nil, fmt.Errorf("eos_token_id %d is outside the vocabulary of %d tokens", id, len(list.names))
		}
	}
	if stop := string(cmp.Or(c.tokenizer.Stop, list.stop)); stop != "" {
		id := slices.IndexFunc(list.names, func(name []byte) bool { return string(name) == stop })
		if id < 0 {
			return nil, fmt.Errorf("%s: eos_token %q is not in the vocabulary", tokenizerConfigName, stop)
		}
		stops = append(stops, int32(id))
	}
	if len(stops) == 0 {
		return nil, fmt.Errorf("no stop token: its folder needs a %s or %s with eos_token_id, or a %s with eos_token",
			generationConfigName, modelConfigName, tokenizerConfigName)
	}
	return stops, nil
}

// tokenIDs is written as one id or a list.
type tokenIDs []int32

func (ids *tokenIDs) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() == '0' { // any number
		*ids = make(tokenIDs, 1)
		return json.UnmarshalDecode(d, &(*ids)[0])
	}
	return json.UnmarshalDecode(d, (*[]int32)(ids))
}

// A tokenName is written as a string or as an added token.
type tokenName string

func (name *tokenName) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() == '{' {
		var token addedToken
		err := json.UnmarshalDecode(d, &token)
		*name = tokenName(token.Content)
		return err
	}
	return json.UnmarshalDecode(d, (*string)(name))
}
