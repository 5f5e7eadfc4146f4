package textfile

import "testing"

func TestDecode(t *testing.T) {
	for content, want := range map[string]string{
		"":                      "",
		"a":                     "a",
		"\ufeff":                "",
		"\ufeffé\r\n":           "é\r\n",
		"a\ufeff":               "a\ufeff",
		"a\xff":                 "a\xff",
		"\ufeffa\xff":           "a\xff",
		"\xff\xfe\xe9\x00a\x00": "éa",
		"\xfe\xff\x00\xe9\x00a": "éa",
		"\xff\xfea\x00b":        "a\ufffd",
	} {
		if got := string(Decode([]byte(content))); got != want {
			t.Errorf("Decode(%q) = %q, want %q", content, got, want)
		}
	}
}
