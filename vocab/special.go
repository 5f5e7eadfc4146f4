package vocab

import (
	"slices"
	"strings"
)

// classTokens are special in transformers' classes, as Gemma's <mask> is, even where no file says so.
var classTokens = []string{"<mask>", "<pad>", "<unk>"}

// specialNames returns the tokens to which transformers gives a role. An engine leaves them out of its text.
func (c *config) specialNames() []string {
	names := slices.Clone(classTokens)
	for key, value := range c.tokenizer.Others {
		if strings.HasSuffix(key, "_token") || strings.HasSuffix(key, "_special_tokens") {
			names = appendNames(names, value)
		}
	}
	return names
}

// appendNames takes a name, an added token, or a list or a map of those.
func appendNames(names []string, value any) []string {
	switch value := value.(type) {
	case string:
		return append(names, value)
	case []any:
		for _, item := range value {
			names = appendNames(names, item)
		}
	case map[string]any:
		if name, ok := value["content"].(string); ok {
			return append(names, name)
		}
		for _, item := range value {
			names = appendNames(names, item)
		}
	}
	return names
}

// makeSpecial marks the added tokens that have those names. Their text can still be spelled in smaller tokens.
func (l *tokenList) makeSpecial(names []string) {
	slices.Sort(names)
	for i, token := range l.added {
		if _, found := slices.BinarySearch(names, token.Content); found {
			l.added[i].Special = true
		}
	}
}
