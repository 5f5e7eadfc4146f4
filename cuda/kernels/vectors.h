// Masking one row. A vector of allowed logits is not touched, and one of blocked logits is not read.
#pragma once

#include "row.h"

// The bits of -inf.
constexpr u32 blockedFloat32 = 0xff800000;
INLINE u16 blockedHalf(Type type) { return type == Float16 ? 0xfc00 : 0xff80; }

// Logit is the unsigned type of a logit's size.
template <class Logit, class AllowedBits>
INLINE void maskVectors(char* logits, int width, Logit blocked, AllowedBits allowedBits) {
  constexpr int count = sizeof(Vector) / sizeof(Logit), perWord = count / 4, bits = 8 * sizeof(Logit);
  constexpr u32 all = (1 << count) - 1;
  Vector* vectors = reinterpret_cast<Vector*>(logits);
  int whole = aligned(vectors) ? width / count : 0;
  int start = blockIdx.x * maskThreads * maskVectorsPerThread + threadIdx.x;

  u32 allowed[maskVectorsPerThread];
  Vector loaded[maskVectorsPerThread] = {};
#pragma unroll
  for (int n = 0; n < maskVectorsPerThread; n++) {
    int first = (start + n * maskThreads) * count;
    allowed[n] = allowedBits(first & -octetTokens) >> first % octetTokens & all;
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
      for (int i = 0; i < min(count, width - index * count); i++)
        if (!(allowed[n] >> i & 1)) reinterpret_cast<Logit*>(logits)[index * count + i] = blocked;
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

// Masks the part of the row that blockIdx.x names. allowedBits(first) gives a bit for each token of an octet.
template <class AllowedBits>
INLINE void maskPart(Type type, char* logits, int width, AllowedBits allowedBits) {
  if (type == Float32) maskVectors(logits, width, blockedFloat32, allowedBits);
  else maskVectors(logits, width, blockedHalf(type), allowedBits);
}
