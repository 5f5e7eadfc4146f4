// The mask kernel. A vector of allowed logits is not touched, and one of blocked logits is not read.
#pragma once

#include "row.h"

// Logit is the unsigned type of a logit's size.
template <class Logit>
INLINE void maskVectors(const Step& step, const Row& row, Logit blocked) {
  constexpr int count = sizeof(Vector) / sizeof(Logit), perWord = count / 4, bits = 8 * sizeof(Logit);
  constexpr u32 all = (1 << count) - 1;
  Vector* vectors = reinterpret_cast<Vector*>(row.logits);
  int whole = aligned(vectors) ? step.width / count : 0;
  int start = blockIdx.x * maskThreads * maskVectorsPerThread + threadIdx.x;

  u32 allowed[maskVectorsPerThread];
  Vector loaded[maskVectorsPerThread] = {};
#pragma unroll
  for (int n = 0; n < maskVectorsPerThread; n++) {
    int first = (start + n * maskThreads) * count;
    allowed[n] = shownBits(step, row, Allowed, first & -octetTokens) >> first % octetTokens & all;
  }
#pragma unroll
  for (int n = 0; n < maskVectorsPerThread; n++) {
    int index = start + n * maskThreads;
    if (index < whole && allowed[n] != 0 && allowed[n] != all) loaded[n] = vectors[index];
  }
#pragma unroll
  for (int n = 0; n < maskVectorsPerThread; n++) {
    int index = start + n * maskThreads;
    if (allowed[n] == all) continue;
    if (index >= whole) {
      for (int i = 0; i < min(count, step.width - index * count); i++)
        if (!(allowed[n] >> i & 1)) reinterpret_cast<Logit*>(row.logits)[index * count + i] = blocked;
      continue;
    }
#pragma unroll
    for (int i = 0; i < count; i++) {
      u32& word = loaded[n].words[i / perWord];
      int shift = i % perWord * bits;
      if (!(allowed[n] >> i & 1)) word = (word & ~(u32(Logit(-1)) << shift)) | u32(blocked) << shift;
    }
    vectors[index] = loaded[n];
  }
}

// Grid: parts of a row by rows.
extern "C" __global__ void __launch_bounds__(maskThreads) maskRows(const Step step) {
  const Row row = step.rows[blockIdx.y];
  if (step.type == Float32) maskVectors<u32>(step, row, 0xff800000);
  else maskVectors<u16>(step, row, step.type == Float16 ? 0xfc00 : 0xff80);
  keepMask(row, blockIdx.x * maskThreads + threadIdx.x, gridDim.x * maskThreads);
}
