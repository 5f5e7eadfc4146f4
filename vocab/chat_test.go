package vocab_test

import (
	"maps"
	"testing"
)

func TestChatTemplate(t *testing.T) {
	const named = `{"chat_template": [{"name": "tool_use", "template": "T"}, {"name": "default", "template": "D"}]}`
	for _, test := range []struct {
		files files
		want  string
	}{
		{files{}, ""},
		{files{"tokenizer_config.json": `{"chat_template": null}`}, ""},
		{files{"tokenizer_config.json": `{"chat_template": "C"}`}, "C"},
		{files{"tokenizer_config.json": named}, "T"},
		{files{"tokenizer_config.json": named, "chat_template.jinja": "\ufeffJ"}, "J"},
	} {
		maps.Copy(test.files, sentencePieceModel)
		if got := load(t, writeModel(t, test.files)).ChatTemplate(); got != test.want {
			t.Errorf("got the template %q, want %q", got, test.want)
		}
	}
}

func TestAddedPrefix(t *testing.T) {
	v := load(t, writeModel(t, byteLevelModel))
	for text, want := range map[string]string{"<a b>c": "<a b>", "<é>": "<é>", "<a b": "", "b<é>": "", "": ""} {
		if token, length := v.AddedPrefix(text); text[:length] != want || length > 0 && string(v.Bytes(token)) != want {
			t.Errorf("AddedPrefix(%q) = %d, %d", text, token, length)
		}
	}
}
