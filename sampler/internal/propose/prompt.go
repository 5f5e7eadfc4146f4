package propose

import (
	"bytes"
	"unsafe"

	"logitgate/vocab"
)

const (
	// maxPromptTokens and maxPromptBytes bound what is kept of a prompt, from its end.
	maxPromptTokens = 1 << 16
	maxPromptBytes  = 512 << 10

	// leastQuestion is the fewest bytes of a message that counts. A template's last few words have fewer.
	leastQuestion = 16
	maxQuestion   = 2 << 10
)

// A prompt is what the model read before an output. It is immutable.
type prompt struct {
	source
	question question
}

var noPrompt = new(prompt)

// PromptBytes returns about how much memory a prompt of so many tokens will take.
func PromptBytes(tokens int) int64 {
	const bytesPerToken = 4 * 7 // four bytes of text, each with its part of the index
	return int64(unsafe.Sizeof(prompt{})) + maxQuestion + bytesPerToken*int64(min(tokens, maxPromptTokens))
}

func (p *prompt) bytes() int64 {
	return int64(unsafe.Sizeof(*p)) + p.source.bytes() + int64(cap(p.question.lower))
}

func newPrompt(v *vocab.Vocabulary, tokens []int32) *prompt {
	if len(tokens) == 0 {
		return noPrompt
	}
	first, size := len(tokens), 0
	for first > max(len(tokens)-maxPromptTokens, 0) && size+len(v.Bytes(tokens[first-1])) <= maxPromptBytes {
		first--
		size += len(v.Bytes(tokens[first]))
	}

	// Control tokens part the messages. Each is kept as a line break, at which a copy ends.
	text := make([]byte, 0, size)
	var message, lastMessage []byte
	for _, token := range tokens[first:] {
		spelling := v.Bytes(token)
		if len(spelling) > 0 && (v.IsControl(token) || isMarker(v, spelling)) {
			text = append(text, '\n')
			message = text[len(text):]
			continue
		}
		text = append(text, spelling...)
		message = text[len(text)-len(message)-len(spelling):]
		if len(message) >= leastQuestion {
			lastMessage = message
		}
	}
	if lastMessage == nil {
		lastMessage = text
	}
	p := &prompt{source: source{text: text}}
	p.index()
	p.question.read(afterTools(lastMessage[max(len(lastMessage)-maxQuestion, 0):]))
	return p
}

// isMarker reports whether a token is one such as <think>, which a tokenizer may add without making it special.
func isMarker(v *vocab.Vocabulary, spelling []byte) bool {
	if spelling[0] != '<' {
		return false
	}
	_, isAdded := v.Added(string(spelling))
	return isAdded
}

// afterTools returns what follows the last schema in a message, if that has one and goes on after it.
func afterTools(message []byte) []byte {
	schema := bytes.LastIndex(message, []byte(`"properties"`))
	if schema < 0 {
		return message
	}
	end := schema + max(bytes.LastIndex(message[schema:], []byte("}}")), bytes.LastIndex(message[schema:], []byte("}\n")), 0)
	if len(message)-end < leastQuestion {
		return message
	}
	return message[end:]
}
