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
// A parameter that all threads share, and that none copies.
#define __grid_constant__ &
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

// Fibers take turns, so a plain addition is atomic.
inline unsigned atomicAdd(unsigned* address, unsigned value) { return (*address += value) - value; }

inline int min(int a, int b) { return a < b ? a : b; }
inline float __uint_as_float(unsigned bits) { return bitCast<float>(bits); }
inline unsigned __float_as_uint(float value) { return bitCast<unsigned>(value); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }

inline float __fadd_ru(float a, float b) {
  float sum = a + b;
  return double(sum) < double(a) + double(b) ? nextafterf(sum, INFINITY) : sum;
}

// The GPU's fast exponential, with its rounding of the argument. Macros, because the C library owns these names.
#define __expf(x) exp2f((x) * 1.442695041f)
#define fmaxf(a, b) ignoringNaN<true>(a, b)
#define fminf(a, b) ignoringNaN<false>(a, b)

template <bool highest>
float ignoringNaN(float a, float b) {
  return b != b || (highest ? a > b : a < b) ? a : b;
}

inline float halfToFloat(unsigned short half) {
  unsigned sign = unsigned(half >> 15) << 31, magnitude = (half & 0x7fffu) << 13;
  if ((half & 0x7c00) == 0x7c00) return bitCast<float>(sign | 0x7f800000 | magnitude);
  return bitCast<float>(sign | magnitude) * 0x1p112f;
}
