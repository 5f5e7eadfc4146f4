// Reading a row: its mask, its logits in any type, and its adjustments.
#pragma once

#include "step.h"

#define INLINE __device__ __forceinline__

constexpr u32 allLanes = 0xffffffff;
constexpr float lowestFinite = -3.402823466e38f;

INLINE float infinity() { return __uint_as_float(0x7f800000); }

#ifdef __CUDACC__
INLINE float halfToFloat(u16 half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}
#endif

// NaN is read as +inf, so a row is sound exactly when its highest value is below +inf.
INLINE float withoutNaN(float value) { return fminf(value, infinity()); }

INLINE float weight(float value, float top, float inverseTemperature) {
  return __expf((value - top) * inverseTemperature);
}

INLINE bool aligned(const void* address) { return u64(address) % sizeof(Vector) == 0; }

// Copies a mask that came with this step to its slot. All the threads that work on the row share the job.
INLINE void keepMask(const Row& row, int thread, int threads) {
  if (!row.slot) return;
  for (int i = thread; i < row.maskVectors; i += threads) row.slot[i] = row.mask[i];
}

// Returns a bit for each token of the octet that the view shows. No view shows padding.
INLINE u32 shownBits(const Step& step, const Row& row, View view, int first) {
  if (first >= step.vocabulary) return 0;
  u32 allowed = row.mask ? reinterpret_cast<const u8*>(row.mask)[first / octetTokens] : 0xff;
  u32 inVocabulary = (1u << min(step.vocabulary - first, octetTokens)) - 1;
  return (view == Blocked ? ~allowed : allowed) & inVocabulary;
}

// The bytes of eight logits. Fetching is apart from decoding, so that several loads can be in flight.
struct Packed {
  Vector low, high;
};

INLINE Packed fetch(Type type, const char* logits, int width, int first) {
  Packed packed = {};
  const char* start = logits + first * (type == Float32 ? 4 : 2);
  int count = width - first;
  if (aligned(start) && count >= octetTokens) {
    packed.low = reinterpret_cast<const Vector*>(start)[0];
    if (type == Float32) packed.high = reinterpret_cast<const Vector*>(start)[1];
  } else if (type == Float32) {
#pragma unroll
    for (int i = 0; i < octetTokens; i++)
      if (i < count) (i < 4 ? packed.low : packed.high).words[i % 4] = reinterpret_cast<const u32*>(start)[i];
  } else {
#pragma unroll
    for (int i = 0; i < octetTokens; i++)
      if (i < count) packed.low.words[i / 2] |= u32(reinterpret_cast<const u16*>(start)[i]) << i % 2 * 16;
  }
  return packed;
}

INLINE Packed fetch(const Step& step, const Row& row, int first) { return fetch(step.type, row.logits, step.width, first); }

INLINE float adjust(float logit, Adjustment by) {
  float value = __fadd_rn(logit, by.bias);
  value = value > 0 ? __fdiv_rn(value, by.repetition) : __fmul_rn(value, by.repetition);
  return withoutNaN(__fsub_rn(value, by.penalty));
}

struct Range {
  int begin, end;
};

// Returns the adjustments from the token to the end of its tile.
INLINE Range adjustmentsFrom(const Row& row, int token) {
  Range range = {row.tileAdjustments[token / tileTokens], row.tileAdjustments[token / tileTokens + 1]};
  for (int high = range.end; range.begin < high;) {
    int middle = (range.begin + high) / 2;
    if (row.adjustments[middle].token < token) range.begin = middle + 1;
    else high = middle;
  }
  return range;
}

struct Octet {
  float values[octetTokens];
};

INLINE Octet widen(Type type, const Packed& packed) {
  Octet octet;
  if (type == Float32) {
#pragma unroll
    for (int i = 0; i < 8; i++) octet.values[i] = __uint_as_float(i < 4 ? packed.low.words[i % 4] : packed.high.words[i % 4]);
  } else if (type == Float16) {
#pragma unroll
    for (int i = 0; i < 8; i++) octet.values[i] = halfToFloat(packed.low.words[i / 2] >> i % 2 * 16);
  } else {
#pragma unroll
    for (int i = 0; i < 8; i++) octet.values[i] = __uint_as_float(packed.low.words[i / 2] >> i % 2 * 16 << 16);
  }
  return octet;
}

INLINE Octet decode(const Step& step, const Row& row, View view, int first, u32 shown, const Packed& packed) {
  Octet octet = widen(step.type, packed);
#pragma unroll
  for (int i = 0; i < octetTokens; i++) octet.values[i] = shown >> i & 1 ? withoutNaN(octet.values[i]) : -infinity();
  if (view != Adjusted || !row.adjustments || !shown) return octet;
  for (Range range = adjustmentsFrom(row, first); range.begin < range.end; range.begin++) {
    Adjustment by = row.adjustments[range.begin];
    int place = by.token - first;
    if (place >= octetTokens) break;
    // Indexing by a variable would move the octet from registers to memory. A hidden token stays at -inf.
    float value = 0;
#pragma unroll
    for (int i = 0; i < octetTokens; i++) value = i == place ? octet.values[i] : value;
    value = adjust(value, by);
#pragma unroll
    for (int i = 0; i < octetTokens; i++) octet.values[i] = i == place ? value : octet.values[i];
  }
  return octet;
}

INLINE float logitOf(const Step& step, const Row& row, int token) {
  if (step.type == Float32) return withoutNaN(reinterpret_cast<const float*>(row.logits)[token]);
  u16 bits = reinterpret_cast<const u16*>(row.logits)[token];
  return withoutNaN(step.type == Float16 ? halfToFloat(bits) : __uint_as_float(u32(bits) << 16));
}

INLINE float adjusted(const Row& row, int token, float logit) {
  if (!row.adjustments) return logit;
  Range range = adjustmentsFrom(row, token);
  if (range.begin == range.end || row.adjustments[range.begin].token != token) return logit;
  return adjust(logit, row.adjustments[range.begin]);
}

INLINE Softmax* tilesOf(const Step& step, int rowIndex, View view) {
  return step.tiles + u64(rowIndex * viewCount + view) * step.tileCount;
}

INLINE float* peaksOf(const Step& step, int rowIndex, View view) {
  return step.peaks + u64(rowIndex * viewCount + view) * step.tileCount * tileGroups;
}
