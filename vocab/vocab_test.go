package vocab_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

func newVocabulary(t *testing.T, tokens ...string) *vocab.Vocabulary {
	t.Helper()
	all := [][]byte{[]byte("</s>")}
	for _, token := range tokens {
		all = append(all, []byte(token))
	}
	v, err := vocab.New(all, nil, []int32{0, 0})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func checkRoundTrips(t *testing.T, v *vocab.Vocabulary) {
	t.Helper()
	for _, text := range []string{
		"", " ", "a", " leading and trailing  ", "{\n  \"name\": [1, 2.5e10],\r\n\t\"é\": \"日本😀\"\n}",
		"e\u0301 is not é", "a▁b", "nul\x00byte", "half \xe6\x97", "a" + string(v.Bytes(v.Stops()[0])) + "b",
	} {
		tokens, err := v.Encode(text)
		if err != nil {
			t.Fatalf("Encode(%q): %v", text, err)
		}
		var got []byte
		for _, token := range tokens {
			if v.IsControl(token) {
				t.Errorf("Encode(%q) has control token %d", text, token)
			}
			got = append(got, v.Bytes(token)...)
		}
		if string(got) != text {
			t.Errorf("Encode(%q) spells %q", text, got)
		}
	}
}

func TestNew(t *testing.T) {
	v := newVocabulary(t, "", "ab")
	if v.Size() != 3 || v.LogitsWidth() != 3 || !slices.Equal(v.Stops(), []int32{0}) {
		t.Errorf("size %d, width %d, stops %v", v.Size(), v.LogitsWidth(), v.Stops())
	}
	for token, want := range map[int32]string{-1: "", 0: "</s>", 1: "", 2: "ab", 3: ""} {
		if got := v.Bytes(token); string(got) != want || v.IsControl(token) != (token != 2) {
			t.Errorf("token %d: bytes %q, control %v", token, got, v.IsControl(token))
		}
	}
	want := sha256.Sum256([]byte("\x00\x00\x00\x00\x04\x00\x00\x00</s>\x02\x00\x00\x00\x02\x00\x00\x00ab"))
	if v.Fingerprint() != fmt.Sprintf("%x", want) {
		t.Errorf("Fingerprint = %s, want %x", v.Fingerprint(), want)
	}

	_, err := vocab.New([][]byte{{'a'}}, nil, nil)
	wantError(t, err, "needs a stop token")
	_, err = vocab.New([][]byte{{'a'}}, []int32{1}, []int32{0})
	wantError(t, err, "token 1 is outside")
}

func TestEncodeTakesTheLongestMatchThatCanFinish(t *testing.T) {
	v := newVocabulary(t, "a", "ab", "bc", "a", "abab")
	for text, want := range map[string][]int32{"ababab": {5, 2}, "abc": {4, 3}, "": nil} {
		if got, err := v.Encode(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("Encode(%q) = %v, %v, want %v", text, got, err, want)
		}
	}
	_, err := v.Encode("abxab")
	wantError(t, err, "byte 0x78 at offset 2")
	_, err = v.Encode("</s>")
	wantError(t, err, "cannot spell")
}

func TestSmall(t *testing.T) {
	v := testvocab.Small()
	for b := range int32(256) {
		if got := v.Bytes(b); len(got) != 1 || got[0] != byte(b) {
			t.Errorf("Bytes(%d) = %q", b, got)
		}
	}
	if marker, ok := v.Added(testvocab.Marker); !ok || v.IsControl(marker) || len(v.Stops()) != 2 {
		t.Errorf("marker %d, %v; stops %v", marker, ok, v.Stops())
	}
	checkRoundTrips(t, v)
}

func ExampleVocabulary_Encode() {
	tokens := [][]byte{[]byte("</s>"), []byte("{"), []byte(`{"`), []byte("a"), []byte(`":`)}
	v, err := vocab.New(tokens, nil, []int32{0})
	if err != nil {
		panic(err)
	}
	fmt.Println(v.Encode(`{"a":`))
	// Output: [2 3 4] <nil>
}
