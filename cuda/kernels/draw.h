// The draw kernel: one block picks a row's token, as sampler.Row defines it. It reads only the groups whose
// peak says that they matter. A row with a listed mask needs no scan, and only its listed logits are read.
#pragma once

#include "search.h"

INLINE u64 randomAt(u64 key, u64 n) {
  u64 z = key + (n + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

INLINE u64 randomOfGroup(u64 key, int group) { return randomAt(key, (1ull << 32) + group); }
INLINE bool arrivesFirst(int token, u64 ofGroup) { return u32(token) % groupTokens == ofGroup % groupTokens; }

INLINE float waitOf(u64 random) {
  constexpr float belowOne = 0.99999994f, unit = 1.0f / (1ull << 40);
  return -log1pf(-fminf((float(random >> 24) + 0.5f) * unit, belowOne));
}

// A wait is at least its uniform variable, which costs no logarithm.
INLINE float leastWait(u64 random) { return float(u32(random >> 32)) * (1.0f / (1ull << 32)); }

// Not inlined: few tokens get this far, and eight copies would crowd the instruction cache.
__device__ __noinline__ float logArrival(u64 key, int token) {
  u64 ofGroup = randomOfGroup(key, token / groupTokens);
  return logf(waitOf(ofGroup) / groupTokens + (arrivesFirst(token, ofGroup) ? 0 : waitOf(randomAt(key, token))));
}

// Returns the winner among the tokens that reach the floor: the first to finish, at the time arrival / weight.
// That time is exponential, at a rate of the total weight. So the race is run against a deadline that
// someone is likely to meet and about a hundred groups could, and again with a later one if nobody does.
INLINE int race(const Tokens& tokens, float top, float floor) {
  constexpr float slack = 1.01f;      // far more than the rounding of the bounds
  constexpr float lastDeadline = 64;  // the top token weighs 1 and arrives before 17
  const Row& row = block.row;
  for (float deadline = 1.5f / tokens.leastWeightFrom(floor, top); deadline < lastDeadline; deadline *= 2) {
    auto latestArrival = [&](float value) { return slack * deadline * weight(value, top, row.inverseTemperature); };
    auto wanted = [&](int group, float peak) {
      return leastWait(randomOfGroup(row.key, group)) / groupTokens <= latestArrival(peak);
    };
    Rank winner = 0;
    tokens.each(floor, wanted, [&](int token, float value) {
      u64 ofGroup = randomOfGroup(row.key, u32(token) / groupTokens);
      float earliest = arrivesFirst(token, ofGroup) ? leastWait(ofGroup) / groupTokens : leastWait(randomAt(row.key, token));
      if (earliest > latestArrival(value)) return;
      winner = higher(winner, rankOf((value - top) * row.inverseTemperature - logArrival(row.key, token), token));
    });
    winner = highestInBlock(winner);
    if (rankValue(winner) >= -logf(deadline)) return rankIndex(winner);
  }
  return -1;
}

INLINE int pick(const Step& step, const Tokens& tokens, float top) {
  const Row& row = block.row;
  if (row.inverseTemperature == 0) return rankIndex(tokens.best(top));
  float floor = fmaxf(__fadd_ru(top, row.minPGap), lowestFinite);
  if (row.topK > 0) floor = tokens.kthHighest(row.topK, floor);
  float nucleus = row.topP > 0 ? row.topP * tokens.weightFrom(floor, top) : 0;
  // A winner outside the nucleus shows that all of it lies higher. The floor rises, at the most to the top.
  for (;;) {
    int token = race(tokens, top, floor);
    if (row.topP == 0 || token < 0) return token;
    float value = adjusted(row, token, logitOf(step, row, token));
    if (value >= top) return token;
    floor = justAbove(fmaxf(value, floor));  // it rises even if the owner changes the logits under us
    if (tokens.weightFrom(floor, top) < nucleus) return token;
  }
}

INLINE void gatherListed(const Step& step) {
  const Row& row = block.row;
  for (int i = threadIdx.x; i < row.listed; i += blockDim.x) {
    int token = reinterpret_cast<const int*>(row.mask)[i];
    float logit = logitOf(step, row, token);
    block.listedValues[Allowed][i] = logit;
    block.listedValues[Adjusted][i] = adjusted(row, token, logit);
  }
}

INLINE void reportLogprobs(const Tokens& allowed, Softmax sum, int token) {
  float logTotal = logf(sum.total);
  if (threadIdx.x == 0) block.outcome.drawn.logprob = logitOf(allowed.step, block.row, token) - sum.top - logTotal;
  if (block.row.alternatives == 0) return;
  float floor = allowed.roughFloor(block.row.alternatives, lowestFinite);
  int count = 0;
  for (Rank rank = ~Rank(0); count < block.row.alternatives && (rank = allowed.best(floor, rank)); count++)
    if (threadIdx.x == 0) block.outcome.alternatives[count] = {rankIndex(rank), rankValue(rank) - sum.top - logTotal};
  if (threadIdx.x == 0) block.outcome.alternativeCount = count;
}

INLINE void reportRemoved(const Tokens& blocked, float blockedTop, Softmax allowed) {
  float top = fmaxf(allowed.top, blockedTop);
  float removed = blocked.weightFrom(lowestFinite, blockedTop) * weight(blockedTop, top, 1);
  float total = removed + allowed.total * weight(allowed.top, top, 1);
  int token = rankIndex(blocked.best(blockedTop));
  if (threadIdx.x != 0) return;
  block.outcome.removedMass = removed / total;
  block.outcome.blocked = {token, blockedTop - top - logf(total)};
}

INLINE Status drawRow(const Step& step) {
  const Row& row = block.row;
  Tokens candidates = {step, Adjusted}, allowed = {step, Allowed}, blocked = {step, Blocked};
  float top = candidates.top();
  float blockedTop = row.removed ? blocked.top() : -infinity();
  if (top == infinity() || blockedTop == infinity()) return NotFinite;
  if (top == -infinity()) return NoToken;

  int token = pick(step, candidates, top);
  if (token < 0) return NoToken;  // the owner changed the logits after the scan
  if (threadIdx.x == 0) block.outcome.drawn.token = token;
  if (!row.logprobs && !row.removed) return Drawn;

  Softmax sum = {allowed.top(), 0};
  sum.total = allowed.weightFrom(lowestFinite, sum.top);
  if (row.logprobs) reportLogprobs(allowed, sum, token);
  if (blockedTop > -infinity()) reportRemoved(blocked, blockedTop, sum);
  return Drawn;
}

// Grid: rows.
extern "C" __global__ void __launch_bounds__(maxDrawThreads) drawRows(const Step step) {
  if (threadIdx.x == 0) {
    block.row = step.rows[blockIdx.x];
    block.outcome = {Unwritten, {-1, 0}, {-1, 0}, 0, 0, {}};
  }
  __syncthreads();
  keepMask(block.row, threadIdx.x, blockDim.x);
  gatherListed(step);
  Status status = drawRow(step);
  if (threadIdx.x == 0) block.outcome.status = status;
  __syncthreads();
  // Neighbouring threads write neighbouring words, which cross the bus together.
  u32* words = reinterpret_cast<u32*>(&step.outcomes[block.row.outcome]);
  for (u32 i = threadIdx.x; i < sizeof(Outcome) / sizeof(u32); i += blockDim.x)
    words[i] = reinterpret_cast<u32*>(&block.outcome)[i];
}
