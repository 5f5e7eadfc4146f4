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

INLINE float waitOf(u64 random) {
  constexpr float belowOne = 0.99999994f, unit = 1.0f / (1ull << 40);
  return -log1pf(-fminf((float(random >> 24) + 0.5f) * unit, belowOne));
}

constexpr int anyToken = -1;

// Returns -ln(arrival) of a token in the group, or for anyToken the highest in the group.
// It is one function, not inlined, so that a group's bound rounds as its first token's own value does.
__device__ __noinline__ float luck(u64 key, int group, int token) {
  u64 random = randomAt(key, (1ull << 32) + group);
  float arrival = waitOf(random) / groupTokens;
  if (token != anyToken && token % groupTokens != int(random % groupTokens)) arrival += waitOf(randomAt(key, token));
  return -logf(arrival);
}

// Returns the winner among the tokens that reach the floor.
INLINE int race(const Tokens& tokens, float top, float floor) {
  auto finish = [&](float value, int group, int token) {
    return __fadd_rn(__fmul_rn(value - top, block.row.inverseTemperature), luck(block.row.key, group, token));
  };
  // The group with the best bound runs alone first. Few others have a bound above its block.outcome.
  Rank favourite = 0;
  if (!tokens.listed()) {
    auto bound = [&](int group, float peak) { favourite = higher(favourite, rankOf(finish(peak, group, anyToken), group)); };
    tokens.eachGroup(floor, bound, 0, tokens.groupCount());
    favourite = highestInBlock(favourite);
  }
  Rank winner = 0;
#pragma unroll 1
  for (int heat = tokens.listed() ? 1 : 0; heat < 2; heat++) {
    float toBeat = rankValue(winner);
    auto wanted = [&](int group, float peak) {
      if (group == rankIndex(favourite)) return heat == 0;
      return heat == 1 && finish(peak, group, anyToken) >= toBeat;
    };
    tokens.each(floor, wanted, [&](int token, float value) {
      winner = higher(winner, rankOf(finish(value, token / groupTokens, token), token));
    });
    winner = highestInBlock(winner);
  }
  return rankIndex(winner);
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
