//go:build !tokenizers

package vocab

// modelTokenizer returns nil: this build lacks the tokenizers library.
func modelTokenizer(string, func() ([]byte, error)) func(text string) ([]int32, error) { return nil }
