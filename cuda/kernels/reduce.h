// Combining a value from each thread of a block. Every thread must take part, and every thread gets the result.
#pragma once

#include "row.h"

__shared__ u64 ofWarp[warpLanes];

// Maps floats to integers of the same order, and both zeros to one.
INLINE u32 ordered(float value) {
  u32 bits = __float_as_uint(__fadd_rn(value, 0));
  return bits >> 31 ? ~bits : bits | 0x80000000;
}

INLINE float unordered(u32 key) { return __uint_as_float(key >> 31 ? key & 0x7fffffff : ~key); }
INLINE float justAbove(float value) { return unordered(ordered(value) + 1); }

// A Rank orders by value, and then puts the lower index first. Zero is below every rank.
using Rank = u64;
INLINE Rank rankOf(float value, int index) { return Rank(ordered(value)) << 32 | ~u32(index); }
INLINE float rankValue(Rank rank) { return rank ? unordered(rank >> 32) : -infinity(); }
INLINE int rankIndex(Rank rank) { return ~u32(rank); }
INLINE Rank higher(Rank a, Rank b) { return a > b ? a : b; }

template <class Combine>
INLINE u64 acrossWarp(u64 value, Combine combine) {
  for (int apart = 1; apart < warpLanes; apart *= 2) value = combine(value, __shfl_xor_sync(allLanes, value, apart));
  return value;
}

// Combining with zero must change nothing.
template <class Combine>
INLINE u64 acrossBlock(u64 value, Combine combine) {
  u32 lane = threadIdx.x % warpLanes, warps = blockDim.x / warpLanes;
  value = acrossWarp(value, combine);
  if (warps == 1) return value;
  if (lane == 0) ofWarp[threadIdx.x / warpLanes] = value;
  __syncthreads();
  value = lane < warps ? ofWarp[lane] : 0;
  __syncthreads();
  return acrossWarp(value, combine);
}

INLINE Rank highestInBlock(Rank rank) { return acrossBlock(rank, [](Rank a, Rank b) { return higher(a, b); }); }
