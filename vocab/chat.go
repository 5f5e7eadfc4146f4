package vocab

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/spec/textfile"
)

// chatTemplateName is the file that, where it exists, replaces the template in tokenizer_config.json.
const chatTemplateName = "chat_template.jinja"

// ChatTemplate returns the Jinja text of the model's chat template, or "" if it has none. Of several named
// templates it returns the one for tools, or else the default.
func (v *Vocabulary) ChatTemplate() string { return v.chatTemplate }

// AddedPrefix returns the longest added token whose spelling starts text, and the length of that spelling.
// The length is 0 if there is none.
func (v *Vocabulary) AddedPrefix(text string) (token int32, length int) {
	if text == "" {
		return 0, 0
	}
	for _, length := range slices.Backward(v.addedLengths()[text[0]]) {
		if length > len(text) {
			continue
		}
		if token, ok := v.added[text[:length]]; ok {
			return token, length
		}
	}
	return 0, 0
}

// measureAdded lists, for each first byte, the lengths of added tokens in ascending order.
func (v *Vocabulary) measureAdded() *[256][]int {
	var lengths [256][]int
	for spelling := range v.added {
		if spelling == "" {
			continue
		}
		list := &lengths[spelling[0]]
		if i, found := slices.BinarySearch(*list, len(spelling)); !found {
			*list = slices.Insert(*list, i, len(spelling))
		}
	}
	return &lengths
}

func (c *config) readChatTemplate(dir string) error {
	data, err := os.ReadFile(filepath.Join(dir, chatTemplateName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	c.tokenizer.Template = chatTemplate(textfile.Decode(data))
	return err
}

// A chatTemplate is written as a string or as a list of named templates.
type chatTemplate string

func (t *chatTemplate) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() != '[' {
		return json.UnmarshalDecode(d, (*string)(t))
	}
	var list []struct {
		Name     string       `json:"name"`
		Template chatTemplate `json:"template"`
	}
	err := json.UnmarshalDecode(d, &list)
	for _, named := range list {
		if named.Name == "tool_use" || named.Name == "default" && *t == "" {
			*t = named.Template
		}
	}
	return err
}
