package vocab

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
)

// This file reads the two formats that list tokens' bytes by rank: tiktoken's, and Mistral's tekken.json.

// readTiktoken reads lines of a token in base64 and its id. The special tokens are in the files beside it.
func readTiktoken(data []byte) (*tokenList, error) {
	list := &tokenList{decode: asBytes, open: true}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		fields := bytes.Fields(line)
		if len(fields) == 0 {
			continue
		}
		if err := list.addRank(fields); err != nil {
			return nil, fmt.Errorf("not a tokenizer.json, a tekken.json or a tiktoken file: line %d: %w", number, err)
		}
	}
	if len(list.names) == 0 {
		return nil, errors.New("the file is empty")
	}
	return list, nil
}

func (l *tokenList) addRank(fields [][]byte) error {
	errLine := errors.New("want a token in base64 and its id")
	if len(fields) != 2 {
		return errLine
	}
	token, tokenErr := base64.StdEncoding.AppendDecode(nil, fields[0])
	id, idErr := strconv.ParseInt(string(fields[1]), 10, 64)
	if tokenErr != nil || idErr != nil {
		return errLine
	}
	return l.names.set(id, token)
}

func asBytes(name []byte) []byte { return name }

// tekkenFile is the part of tekken.json that decides tokens' bytes. The special tokens take the first ids.
type tekkenFile struct {
	Config struct {
		Size     int64 `json:"default_vocab_size"`
		Specials int64 `json:"default_num_special_tokens"`
	} `json:"config"`
	Vocab []struct {
		Rank  int64  `json:"rank"`
		Bytes []byte `json:"token_bytes"`
	} `json:"vocab"`
	Specials []tekkenSpecial `json:"special_tokens"`
}

type tekkenSpecial struct {
	Rank int32  `json:"rank"`
	Name string `json:"token_str"`
}

// tekkenStop ends the turn of every model with such a file.
const tekkenStop = "</s>"

// unlistedSpecials are those of the early files, which list none.
var unlistedSpecials = []string{
	"<unk>", "<s>", tekkenStop, "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]",
	"[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]",
	"[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]",
}

func (f *tekkenFile) tokens() (*tokenList, error) {
	if f.Config.Specials <= 0 || f.Config.Size <= f.Config.Specials {
		return nil, errors.New("a tekken.json needs a config with default_vocab_size and a smaller default_num_special_tokens")
	}
	list := &tokenList{decode: asBytes, stop: tekkenStop}
	for _, token := range f.Vocab {
		// The file has more tokens than the model does.
		if token.Rank < 0 || token.Rank >= f.Config.Size-f.Config.Specials {
			continue
		}
		if err := list.names.set(f.Config.Specials+token.Rank, token.Bytes); err != nil {
			return nil, err
		}
	}
	specials := f.Specials
	if specials == nil {
		for rank, name := range unlistedSpecials {
			specials = append(specials, tekkenSpecial{int32(rank), name})
		}
	}
	for _, token := range specials {
		if int64(token.Rank) >= f.Config.Specials {
			return nil, fmt.Errorf("the special token %q has the id of an ordinary one", token.Name)
		}
		list.added = append(list.added, addedToken{ID: token.Rank, Content: token.Name, Special: true})
	}
	return list, nil
}
