package propose

import "bytes"

// This file finds the ends of words, names and numbers in plain text.

// maxQuoted bounds the search for a closing quote.
const maxQuoted = 256

func isBlank(b byte) bool { return b == ' ' || b == '\n' || b == '\t' || b == '\r' }
func isDigit(b byte) bool { return '0' <= b && b <= '9' }
func isUpper(b byte) bool { return 'A' <= b && b <= 'Z' }
func isLower(b byte) bool { return 'a' <= b && b <= 'z' }
func isQuote(b byte) bool { return b == '"' || b == '\'' || b == '`' }

// isWordByte counts every character beyond ASCII as a letter.
func isWordByte(b byte) bool { return isLower(b|0x20) || isDigit(b) || b >= 0x80 }

func toLower(b byte) byte {
	if isUpper(b) {
		return b | 0x20
	}
	return b
}

// byteAt returns the byte at an offset, or 0 outside the text.
func byteAt(text []byte, at int) byte {
	if at < 0 || at >= len(text) {
		return 0
	}
	return text[at]
}

func leadingBlanks(text []byte) (n int) {
	for n < len(text) && isBlank(text[n]) {
		n++
	}
	return n
}

// wordEnd returns the end of the word that goes on at an offset. Signs inside it, as in a date or a path, belong to it.
func wordEnd(text []byte, at int) int {
	const longest = 128
	for limit := at + longest; at < limit; at++ {
		if isWordByte(byteAt(text, at)) {
			continue
		}
		signs := at
		for signs < at+len("://") && bytes.IndexByte([]byte("-_.@/:+=&?"), byteAt(text, signs)) >= 0 {
			signs++
		}
		if signs == at || !isWordByte(byteAt(text, signs)) {
			break
		}
		at = signs
	}
	return at
}

// nameEnd returns the end of the words with capitals that follow an offset, such as " of Rome".
func nameEnd(text []byte, at int) int {
	const mostWords = 8
	for range mostWords {
		next := at + 1
		if bytes.HasPrefix(text[at:], []byte(" of ")) {
			next = at + len(" of ")
		}
		if byteAt(text, at) != ' ' || !isUpper(byteAt(text, next)) || wordEnd(text, next) == next+1 && text[next] == 'I' {
			break
		}
		at = wordEnd(text, next)
	}
	return at
}

// phraseEnd returns the end of the next word after an offset, if that is likely to belong to the same phrase.
func phraseEnd(text []byte, at int) int {
	if byteAt(text, at) != ' ' || !isWordByte(byteAt(text, at+1)) {
		return at
	}
	end := wordEnd(text, at+1)
	if isSmallWord(text[at+1 : end]) {
		return at
	}
	return end
}

// isSmallWord reports whether a word is one of those that join English phrases.
func isSmallWord(word []byte) bool {
	switch string(word) {
	case "a", "an", "the", "and", "or", "but", "if", "of", "in", "on", "at", "to", "for", "from", "by", "with", "as", "is",
		"are", "was", "that", "which", "when", "near", "using", "between", "over", "within", "during", "based", "given", "has":
		return true
	}
	return false
}

// isOpener reports whether a word in lower case is one with which English requests begin, and so no part of a name.
func isOpener(word []byte) bool {
	switch string(word) {
	case "find", "get", "show", "give", "tell", "list", "search", "check", "calculate", "convert", "create", "add", "set",
		"send", "call", "book", "order", "play", "use", "please", "does", "did", "can", "will":
		return true
	}
	return isSmallWord(word)
}

// quotedEnd returns the offset of the quote that closes one at an offset, or -1. The search begins at from.
func quotedEnd(text []byte, quote, from int) int {
	if !isQuote(byteAt(text, quote)) || isWordByte(byteAt(text, quote-1)) {
		return -1
	}
	for at := from; at < min(len(text), from+maxQuoted) && text[at] != '\n'; at++ {
		switch {
		case text[at] == '\\' && byteAt(text, quote-1) != '\\':
			at++
		case text[at] == '\\': // the quotes lie in a string of JSON, and are escaped themselves
			return at
		case text[at] == text[quote] && !isWordByte(byteAt(text, at+1)):
			return at
		}
	}
	return -1
}

// numberEnd returns the end of the number whose digits go on at an offset, or of as much as one piece can have. Commas
// may part its thousands.
func numberEnd(text []byte, at int) int {
	text = text[:min(len(text), at+maxCopy)]
	digitsEnd := func(at int) int {
		for isDigit(byteAt(text, at)) {
			at++
		}
		return at
	}
	at = digitsEnd(at)
	for byteAt(text, at) == ',' && digitsEnd(at+1) == at+len(",000") {
		at += len(",000")
	}
	if byteAt(text, at) == '.' && isDigit(byteAt(text, at+1)) {
		at = digitsEnd(at + 1)
	}
	if exponent := at + 1; byteAt(text, at)|0x20 == 'e' {
		if byteAt(text, exponent) == '-' {
			exponent++
		}
		if isDigit(byteAt(text, exponent)) {
			at = digitsEnd(exponent)
		}
	}
	return at
}
