// Questions that a block answers together about one row. Every thread must ask, and every thread gets the answer.
// All that threads combine is integers, so no answer depends on their number or their timing.
#pragma once

#include "reduce.h"

constexpr int maxChosen = 4096;  // the groups of a 262,144-token vocabulary; a larger one takes several rounds

__shared__ struct {
  Row row;
  Outcome outcome;  // written by thread 0
  float listedValues[Blocked][maxListed];  // by view; each thread reads only what it wrote
  u16 chosen[maxChosen];
  u32 chosenCount;
  u32 coarse[16], fine[256];  // counts by the upper half of a byte, and by all of it
} block;

// Weights are summed in fixed point. The widest row, 2^22 tokens of weight 1, still fits.
constexpr float weightUnit = 1ull << 40;
INLINE u64 toFixed(float weight) { return u64(weight * weightUnit); }

INLINE float sumInBlock(u64 fixed) { return acrossBlock(fixed, [](u64 a, u64 b) { return a + b; }) / weightUnit; }

// The tokens of the block's row in one view. A floor is finite, and hides the values below it.
struct Tokens {
  const Step& step;
  View view;

  INLINE bool listed() const { return block.row.listed >= 0; }
  INLINE int groupCount() const { return step.tileCount * tileGroups; }

  template <class Visit>
  INLINE void eachListed(float floor, Visit visit) const {
    for (int i = threadIdx.x; i < block.row.listed; i += blockDim.x) {
      float value = block.listedValues[view][i];
      if (value >= floor) visit(reinterpret_cast<const int*>(block.row.mask)[i], value);
    }
  }

  // Shares out the scanned groups whose peak reaches the floor, to visit(group, peak).
  template <class Visit>
  INLINE void eachGroup(float floor, Visit visit, int begin, int end) const {
    const float* peaks = peaksOf(step, blockIdx.x, view);
    for (int group = begin + threadIdx.x; group < end; group += blockDim.x) {
      float peak = peaks[group];
      if (peak >= floor) visit(group, peak);
    }
  }

  // Shares out the tokens that reach the floor, to visit(token, value). It may leave out a group
  // that is not wanted(group, peak), and never reads one that lies below the floor.
  template <class Wanted, class Visit>
  INLINE void each(float floor, Wanted wanted, Visit visit) const {
    const Row& row = block.row;
    if (listed()) return eachListed(floor, visit);
    for (int begin = 0; begin < groupCount(); begin += maxChosen) {
      if (threadIdx.x == 0) block.chosenCount = 0;
      __syncthreads();
      auto choose = [&](int group, float peak) {
        if (wanted(group, peak)) block.chosen[atomicAdd(&block.chosenCount, 1u)] = group - begin;
      };
      eachGroup(floor, choose, begin, min(begin + maxChosen, groupCount()));
      __syncthreads();
      constexpr int octets = groupTokens / octetTokens;
      for (u32 n = threadIdx.x; n < block.chosenCount * octets; n += blockDim.x) {
        int first = (begin + block.chosen[n / octets]) * groupTokens + n % octets * octetTokens;
        Packed packed = fetch(step, row, first);
        Octet octet = decode(step, row, view, first, shownBits(step, row, view, first), packed);
#pragma unroll
        for (int i = 0; i < octetTokens; i++)
          if (octet.values[i] >= floor) visit(first | i, octet.values[i]);
      }
      __syncthreads();
    }
  }

  template <class Visit>
  INLINE void each(float floor, Visit visit) const {
    each(floor, [](int, float) { return true; }, visit);
  }

  INLINE float top() const {
    float top = -infinity();
    eachListed(lowestFinite, [&](int, float value) { top = fmaxf(top, value); });
    for (int tile = threadIdx.x; !listed() && tile < step.tileCount; tile += blockDim.x)
      top = fmaxf(top, tilesOf(step, blockIdx.x, view)[tile].top);
    return rankValue(highestInBlock(rankOf(top, 0)));
  }

  // Returns the weight of the tokens that reach the floor. The scan has already weighed them all.
  INLINE float weightFrom(float floor, float top) const {
    float inverseTemperature = view == Adjusted ? block.row.inverseTemperature : 1;
    u64 sum = 0;
    if (listed() || floor > lowestFinite) {
      each(floor, [&](int, float value) { sum += toFixed(weight(value, top, inverseTemperature)); });
    } else {
      for (int tile = threadIdx.x; tile < step.tileCount; tile += blockDim.x) {
        Softmax part = tilesOf(step, blockIdx.x, view)[tile];
        if (part.top > -infinity()) sum += toFixed(part.total * weight(part.top, top, inverseTemperature));
      }
    }
    return sumInBlock(sum);
  }

  // Returns a lower bound of weightFrom, without reading a logit.
  INLINE float leastWeightFrom(float floor, float top) const {
    u64 sum = 0;
    auto add = [&](int, float value) { sum += toFixed(weight(value, top, block.row.inverseTemperature)); };
    if (listed()) eachListed(floor, add);
    else eachGroup(floor, add, 0, groupCount());
    return sumInBlock(sum);
  }

  // Returns the best token that reaches the floor and ranks below the limit, or zero.
  INLINE Rank best(float floor, Rank limit = ~Rank(0)) const {
    Rank best = 0;
    each(floor, [&](int token, float value) {
      Rank rank = rankOf(value, token);
      if (rank < limit) best = higher(best, rank);
    });
    return highestInBlock(best);
  }

  // Returns a floor that the k best tokens reach, and few others: k groups have a peak above it.
  INLINE float roughFloor(int k, float floor) const {
    if (listed()) return floor;
    return select(k, floor, 2, [&](float from, auto count) { eachGroup(from, count, 0, groupCount()); });
  }

  // Raises the floor to the k-th highest value, if as many reach it.
  INLINE float kthHighest(int k, float floor) const {
    return select(k, roughFloor(k, floor), 4, [&](float from, auto count) { each(from, count); });
  }

 private:
  // A radix selection of the leading bytes of the k-th highest value that source(floor, count) gives.
  template <class Source>
  static INLINE float select(u32 k, float floor, int bytes, Source source) {
    u32 prefix = 0;
#pragma unroll 1
    for (int shift = 24; shift >= 32 - 8 * bytes; shift -= 8) {
      for (int i = threadIdx.x; i < 256; i += blockDim.x) block.fine[i] = 0;
      if (threadIdx.x < 16) block.coarse[threadIdx.x] = 0;
      __syncthreads();
      source(floor, [&](int, float value) {
        u32 digit = (ordered(value) ^ prefix) >> shift;
        if (digit >= 256) return;
        atomicAdd(&block.coarse[digit / 16], 1u);
        atomicAdd(&block.fine[digit], 1u);
      });
      __syncthreads();
      int upper = 15;
      for (; upper >= 0 && block.coarse[upper] < k; upper--) k -= block.coarse[upper];
      int digit = upper * 16 + 15;
      for (; upper >= 0 && block.fine[digit] < k; digit--) k -= block.fine[digit];
      __syncthreads();
      if (upper < 0) break;
      prefix |= u32(digit) << shift;
      floor = fmaxf(floor, unordered(prefix));
    }
    return floor;
  }
};
