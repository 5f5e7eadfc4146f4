package propose

import (
	"bytes"
	"unsafe"

	"logitgate/vocab"
)

const (
	// maxPromptTokens bounds what is kept of a prompt, from its end.
	maxPromptTokens = 1 << 16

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

// PromptBytes returns about how much memory a prompt will take whose text has so many bytes.
func PromptBytes(length int) int64 {
	return int64(unsafe.Sizeof(prompt{})) + maxQuestion + TextBytes(length)
}

func (p *prompt) bytes() int64 {
	return int64(unsafe.Sizeof(*p)) + p.source.bytes() + int64(cap(p.question.lower))
}

// PromptEnd returns the last tokens of a prompt that are kept, and the bytes of their text, which are at most so many.
func (p *Proposer) PromptEnd(tokens []int32, mostBytes int) (kept []int32, length int) {
	first := len(tokens)
	for first > max(len(tokens)-maxPromptTokens, 0) {
		longer := length + len(p.vocabulary.Bytes(tokens[first-1]))
		if longer > min(mostBytes, maxSource) {
			break
		}
		length = longer
		first--
	}
	return tokens[first:], length
}

func newPrompt(v *vocab.Vocabulary, tokens []int32, length int) *prompt {
	// Control tokens part the messages. Each is kept as a line break, at which a copy ends.
	text := make([]byte, 0, length)
	var message, lastMessage []byte
	for _, token := range tokens {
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
