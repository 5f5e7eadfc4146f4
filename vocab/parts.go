package vocab

import (
	"errors"
	"fmt"
	"slices"
)

// The limits on Parts, each far above what any model has.
const (
	maxPartsTokens   = 1 << 20
	maxTokenBytes    = 4 << 10
	maxTextBytes     = 16 << 20 // of all tokens
	maxTemplateBytes = 1 << 20
)

// Parts are a vocabulary as an engine has it in memory, with either TokenizerJSON or Tokens.
type Parts struct {
	TokenizerJSON string   // the text of a tokenizer.json
	Tokens        [][]byte // the exact bytes of each token, which are none for an id that never matches as text
	Added         []AddedToken
	Stops         []int32
	ChatTemplate  string
	LogitsWidth   int // 0 means the number of tokens

	DropsLeadingSpace bool // with Tokens: a TokenizerJSON says so itself
	FindEndOfTurn     bool // adds the stop with which the chat template ends an answer
}

// An AddedToken is listed apart from a tokenizer's model. It replaces the token that has its id.
type AddedToken struct {
	ID      int32
	Text    string
	Special bool // it is a control token
}

// FromParts returns the vocabulary that Load gives for files with the same content. It reads no file.
func FromParts(parts Parts) (*Vocabulary, error) {
	list, err := parts.list()
	if err != nil {
		return nil, err
	}
	if err := parts.check(list.names); err != nil {
		return nil, err
	}
	var c config
	c.model.Width = uint32(parts.LogitsWidth)
	c.tokenizer.Template = chatTemplate(parts.ChatTemplate)
	v, err := list.vocabulary(parts.Stops, &c)
	if err != nil {
		return nil, err
	}
	if err := v.checkText(); err != nil {
		return nil, err
	}
	if parts.FindEndOfTurn {
		v.stopAtEndOfTurn()
	}
	return v, nil
}

func (p *Parts) list() (*tokenList, error) {
	if (p.TokenizerJSON == "") == (len(p.Tokens) == 0) {
		return nil, errors.New("a vocabulary needs either a tokenizer.json or tokens")
	}
	list := &tokenList{names: slices.Clone(p.Tokens), decode: asBytes, dropsLeadingSpace: p.DropsLeadingSpace}
	if p.TokenizerJSON != "" {
		var err error
		list, err = parseTokenizer(p.TokenizerJSON)
		if err != nil {
			return nil, err
		}
	}
	var added []addedToken
	for _, token := range p.Added {
		added = append(added, addedToken{ID: token.ID, Content: token.Text, Special: token.Special})
	}
	return list, list.add(added)
}

func parseTokenizer(text string) (*tokenList, error) {
	const name = "tokenizer.json"
	var file tokenizerFile
	if err := parseJSON(name, []byte(text), &file); err != nil {
		return nil, err
	}
	return file.list(modelTokenizer(name, func() ([]byte, error) { return []byte(text), nil }))
}

func (p *Parts) check(names tokenNames) error {
	switch {
	case len(names) > maxPartsTokens:
		return fmt.Errorf("%d tokens are more than the limit of %d", len(names), maxPartsTokens)
	case p.LogitsWidth < 0 || p.LogitsWidth > maxPartsTokens:
		return fmt.Errorf("a width of %d logits is outside 0 to %d", p.LogitsWidth, maxPartsTokens)
	case len(p.ChatTemplate) > maxTemplateBytes:
		return fmt.Errorf("a chat template of %d bytes is longer than the limit of %d", len(p.ChatTemplate), maxTemplateBytes)
	}
	for _, id := range p.Stops {
		if id < 0 || int(id) >= len(names) {
			return fmt.Errorf("stop token %d is outside the vocabulary of %d tokens", id, len(names))
		}
	}
	return nil
}

func (v *Vocabulary) checkText() error {
	if len(v.text) > maxTextBytes {
		return fmt.Errorf("the tokens have %d bytes together, and the limit is %d", len(v.text), maxTextBytes)
	}
	for token := range int32(v.Size()) {
		if length := len(v.Bytes(token)); length > maxTokenBytes {
			return fmt.Errorf("token %d has %d bytes, and the limit is %d", token, length, maxTokenBytes)
		}
	}
	if len(v.controls) == v.Size() {
		return errors.New("no token matches as text")
	}
	return nil
}
