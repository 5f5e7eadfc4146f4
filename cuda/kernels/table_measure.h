// Weighs what a mask will remove. One block reads a row twice, the second time from the cache: first for the best token
// of each kind, then for the kinds' weights. The number of threads is fixed, and with it the rounding of the sums.
#pragma once

#include "reduce.h"
#include "table_launch.h"

enum TokenKind : int { AllowedToken, StructureToken, ValueToken, tokenKinds };

constexpr int sweepTokens = measureThreads * octetTokens;  // what the block reads at once

__shared__ Measure measure;  // written by thread 0

// Eight logits, and which of them are of each kind. Those past the row's end are of none.
struct SortedOctet {
  Octet logits;
  u32 bits[tokenKinds];

  INLINE float value(int kind, int i) const { return bits[kind] >> i & 1 ? withoutNaN(logits.values[i]) : -infinity(); }
};

struct ProbedRow {
  Type type;
  const char* logits;
  int tokens;
  const u32 *allowed, *values;

  INLINE SortedOctet read(int first) const {
    u32 present = (1u << min(tokens - first, octetTokens)) - 1;
    u32 allowedBits = octetBits(allowed, tokens, first);
    u32 valueBits = octetBits(values, tokens, first) & ~allowedBits;
    return {widen(type, fetch(type, logits, tokens, first)), {allowedBits, present & ~allowedBits & ~valueBits, valueBits}};
  }
};

// Finds the best token of each kind among the thread's own, or zero if none is above -inf.
INLINE void findOwnBest(const ProbedRow& row, Rank (&best)[tokenKinds]) {
  float tops[tokenKinds] = {-infinity(), -infinity(), -infinity()};
  int tokens[tokenKinds] = {};
  for (int first = threadIdx.x * octetTokens; first < row.tokens; first += sweepTokens) {
    SortedOctet octet = row.read(first);
#pragma unroll
    for (int kind = 0; kind < tokenKinds; kind++) {
      if (!octet.bits[kind]) continue;
#pragma unroll
      for (int i = 0; i < octetTokens; i++) {
        float value = octet.value(kind, i);
        if (value > tops[kind]) tokens[kind] = first + i;
        tops[kind] = fmaxf(tops[kind], value);
      }
    }
  }
#pragma unroll
  for (int kind = 0; kind < tokenKinds; kind++) best[kind] = tops[kind] > -infinity() ? rankOf(tops[kind], tokens[kind]) : 0;
}

INLINE float totalInBlock(float part) {
  auto add = [](u64 a, u64 b) { return u64(__float_as_uint(__uint_as_float(a) + __uint_as_float(b))); };
  return __uint_as_float(acrossBlock(__float_as_uint(part), add));
}

// Weighs each kind, its best token counting as 1.
INLINE void weighKinds(const ProbedRow& row, const Rank (&best)[tokenKinds], float (&totals)[tokenKinds]) {
  for (int first = threadIdx.x * octetTokens; first < row.tokens; first += sweepTokens) {
    SortedOctet octet = row.read(first);
#pragma unroll
    for (int kind = 0; kind < tokenKinds; kind++) {
      if (!octet.bits[kind] || !best[kind]) continue;
#pragma unroll
      for (int i = 0; i < octetTokens; i++) totals[kind] += weight(octet.value(kind, i), rankValue(best[kind]), 1);
    }
  }
#pragma unroll
  for (int kind = 0; kind < tokenKinds; kind++) totals[kind] = totalInBlock(totals[kind]);
}

// Returns the best of one thread's allowed tokens that rank below the limit, or zero. The block shares out the reading.
INLINE Rank nextOfThread(const ProbedRow& row, int thread, Rank limit) {
  Rank best = 0;
  for (int first = thread * octetTokens + threadIdx.x * sweepTokens; first < row.tokens; first += measureThreads * sweepTokens) {
    SortedOctet octet = row.read(first);
#pragma unroll
    for (int i = 0; i < octetTokens; i++) {
      float value = octet.value(AllowedToken, i);
      Rank rank = rankOf(value, first + i);
      if (value > -infinity() && rank < limit) best = higher(best, rank);
    }
  }
  return highestInBlock(best);
}

// Each thread offers its best token. When one is taken, only that thread's tokens are read again.
INLINE void rankAllowed(const ProbedRow& row, Rank offered, Softmax allowed) {
  for (int count = 0; count < maxAlternatives; count++) {
    Rank taken = highestInBlock(offered);
    if (!taken) return;
    if (threadIdx.x == 0) {
      measure.tokens[count] = rankIndex(taken);
      measure.logprobs[count] = rankValue(taken) - allowed.top - logf(allowed.total);
      measure.ranked = count + 1;
    }
    u32 owner = rankIndex(taken) / octetTokens % measureThreads;
    Rank next = nextOfThread(row, owner, taken);
    if (threadIdx.x == owner) offered = next;
  }
}

INLINE MeasureStatus measureRow(const ProbedRow& row, bool rank) {
  Rank own[tokenKinds], best[tokenKinds];
  findOwnBest(row, own);
  float top = -infinity();
#pragma unroll
  for (int kind = 0; kind < tokenKinds; kind++) {
    best[kind] = highestInBlock(own[kind]);
    top = fmaxf(top, rankValue(best[kind]));
  }
  if (top == infinity()) return Unsound;
  if (!best[AllowedToken]) return Skipped;

  float totals[tokenKinds] = {};
  weighKinds(row, best, totals);
  float total = 0;
#pragma unroll
  for (int kind = 0; kind < tokenKinds; kind++) total += totals[kind] * weight(rankValue(best[kind]), top, 1);
  auto removed = [&](TokenKind kind) {
    float tokenMass = weight(rankValue(best[kind]), top, 1) / total;
    return Removed{totals[kind] * tokenMass, rankIndex(best[kind]), tokenMass};
  };
  if (threadIdx.x == 0) {
    measure.structure = removed(StructureToken);
    measure.value = removed(ValueToken);
  }
  if (rank) rankAllowed(row, own[AllowedToken], {rankValue(best[AllowedToken]), totals[AllowedToken]});
  return Measured;
}

// Grid: probes.
extern "C" __global__ void __launch_bounds__(measureThreads) measureProbes(const Measuring __grid_constant__ job) {
  const Probe probe = job.probes[blockIdx.x];
  const ProbedRow row = {job.batch.type, job.batch.logitsAt(probe.place), min(job.batch.width, job.table.vocabulary),
                         job.table.maskOf(probe.slot), job.table.maskOf(probe.valueSlot)};
  if (threadIdx.x == 0) measure = {};
  MeasureStatus status = row.logits ? measureRow(row, probe.rank) : Skipped;
  if (threadIdx.x == 0) measure.status = status;
  __syncthreads();
  // Neighbouring threads write neighbouring words, which cross the bus together.
  if (threadIdx.x < sizeof(Measure) / sizeof(u32))
    reinterpret_cast<u32*>(&job.measures[blockIdx.x])[threadIdx.x] = reinterpret_cast<u32*>(&measure)[threadIdx.x];
}
