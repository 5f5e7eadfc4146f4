package vector

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// The generator hands out registers 16 to 31 when it runs short, and only AVX-512 can encode those.
// A processor that has AVX-512 runs such a kernel without complaint, so this reads the source.
func TestAVX2KernelsNeedNoAVX512(t *testing.T) {
	source, err := os.ReadFile("kernels_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	name := regexp.MustCompile(`TEXT ·(\w+AVX2)\(`)
	beyondAVX2 := regexp.MustCompile(`AVX512|\b([XY](1[6-9]|[23]\d)|[ZK]\d+)\b`)
	checked := 0
	for kernel := range strings.SplitSeq(string(source), "// func ") {
		if found := name.FindStringSubmatch(kernel); found != nil {
			checked++
			if use := beyondAVX2.FindString(kernel); use != "" {
				t.Errorf("%s uses %s", found[1], use)
			}
		}
	}
	if checked == 0 {
		t.Error("found no AVX2 kernel")
	}
}
