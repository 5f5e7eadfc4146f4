package vector

import "golang.org/x/sys/cpu"

func accelerated() []*Kernels {
	x86 := &cpu.X86
	if !x86.HasAVX2 || !x86.HasFMA { // every processor with both also has F16C and POPCNT
		return nil
	}
	if !x86.HasAVX512F || !x86.HasAVX512BW || !x86.HasAVX512DQ || !x86.HasAVX512VL {
		return []*Kernels{&avx2}
	}
	return []*Kernels{&avx512, &avx2}
}

var avx2 = Kernels{
	Name:    "avx2",
	block:   [formats]func([]byte, []uint32){blockF32AVX2, blockF16AVX2, blockBF16AVX2},
	load:    [formats]func(_, _ []float32, _ []byte, _ []uint32) bool{loadF32AVX2, loadF16AVX2, loadBF16AVX2},
	weigh:   weighAVX2,
	highest: highestAVX2,
	count:   countAVX2,
	atLeast: atLeastAVX2,
}

var avx512 = Kernels{
	Name:    "avx512",
	block:   [formats]func([]byte, []uint32){blockF32AVX512, blockF16AVX512, blockBF16AVX512},
	load:    [formats]func(_, _ []float32, _ []byte, _ []uint32) bool{loadF32AVX512, loadF16AVX512, loadBF16AVX512},
	weigh:   weighAVX512,
	highest: highestAVX512,
	count:   countAVX512,
	atLeast: atLeastAVX512,
}
