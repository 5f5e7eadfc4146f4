// CUDA C's built-in words, for compiling the kernels as host C++.
#pragma once

#include <math.h>

#include <cstring>

#include "emulator.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) alignas(bytes)
// One section holds all shared memory, so that it can be spoiled before each block.
#define __shared__ static __attribute__((section("block_shared")))

#pragma GCC visibility push(hidden)
extern Dim threadIdx, blockIdx, blockDim, gridDim;

void __syncthreads();

// Waits for the whole warp, and returns the value that each of its lanes gave.
const uint64_t* exchangeInWarp(uint64_t value);
#pragma GCC visibility pop

template <class To, class From>
To bitCast(From from) {
  To to{};
  memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

// Only the full mask is emulated: a lane that stays away from a warp operation fails the launch.
template <class T>
T __shfl_xor_sync(unsigned, T value, int distance) {
  return bitCast<T>(exchangeInWarp(bitCast<uint64_t>(value))[(threadIdx.x % 32) ^ distance]);
}

template <class T>
T __shfl_up_sync(unsigned, T value, unsigned distance) {
  unsigned lane = threadIdx.x % 32;
  return bitCast<T>(exchangeInWarp(bitCast<uint64_t>(value))[lane < distance ? lane : lane - distance]);
}

// Fibers take turns, so plain operations are atomic.
template <class T>
T atomicAdd(T* address, T value) {
  T old = *address;
  *address += value;
  return old;
}

template <class T>
T atomicOr(T* address, T value) {
  T old = *address;
  *address |= value;
  return old;
}

template <class T>
T atomicMax(T* address, T value) {
  T old = *address;
  if (value > old) *address = value;
  return old;
}

inline void __threadfence() {}
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
inline float __uint_as_float(unsigned bits) { return bitCast<float>(bits); }
inline unsigned __float_as_uint(float value) { return bitCast<unsigned>(value); }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t(high) << 32 | low) >> shift % 32;
}
inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
