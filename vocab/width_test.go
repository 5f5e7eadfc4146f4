package vocab

import "testing"

func TestMaxLogitsWidthTellsPaddingFromAnotherModel(t *testing.T) {
	for _, c := range []struct {
		name                   string
		tokens, stated, logits int
		fits                   bool
	}{
		{"DeepSeekMoE", 100_015, 0, 102_400, true},
		{"DeepSeek-V3", 128_815, 0, 129_280, true},
		{"Qwen3", 151_669, 0, 151_936, true},
		{"Gemma 3", 262_145, 0, 262_208, true},
		{"a head as wide as config.json says", 32_000, 50_001, 50_001, true},
		{"Qwen3's logits for Llama 3's tokens", 128_256, 128_256, 151_936, false},
		{"Llama 3's logits for GPT-2's tokens", 50_257, 0, 128_256, false},
	} {
		v := &Vocabulary{control: make([]bool, c.tokens), width: c.stated}
		if fits := c.logits <= v.MaxLogitsWidth(); fits != c.fits {
			t.Errorf("%s: the limit is %d", c.name, v.MaxLogitsWidth())
		}
	}
}
