// The scan kernel: the one pass over a whole row. Each warp sums up a tile, with no barrier and no shared memory.
// Tiles are the same in every batch, and so is the rounding of their sums.
#pragma once

#include "row.h"

constexpr int octetsPerLane = tileTokens / octetTokens / warpLanes;
constexpr int groupLanes = groupTokens / octetTokens;

INLINE void scanTile(const Step& step, const Row& row, View view, int tile) {
  int lane = threadIdx.x % warpLanes;
  int start = tile * tileTokens + lane * octetTokens;
  constexpr int stride = warpLanes * octetTokens;

  u32 shown[octetsPerLane];
  Packed packed[octetsPerLane] = {};
#pragma unroll
  for (int n = 0; n < octetsPerLane; n++) shown[n] = shownBits(step, row, view, start + n * stride);
#pragma unroll
  for (int n = 0; n < octetsPerLane; n++)
    if (shown[n]) packed[n] = fetch(step, row, start + n * stride);

  Octet octets[octetsPerLane];
  Softmax sum = {-infinity(), 0};
#pragma unroll
  for (int n = 0; n < octetsPerLane; n++) {
    octets[n] = decode(step, row, view, start + n * stride, shown[n], packed[n]);
    float peak = octets[n].values[0];
#pragma unroll
    for (int i = 1; i < octetTokens; i++) peak = fmaxf(peak, octets[n].values[i]);
    for (int apart = 1; apart < groupLanes; apart *= 2) peak = fmaxf(peak, __shfl_xor_sync(allLanes, peak, apart));
    if (lane % groupLanes == 0) peaksOf(step, blockIdx.y, view)[(start + n * stride) / groupTokens] = peak;
    sum.top = fmaxf(sum.top, peak);
  }
  for (int apart = groupLanes; apart < warpLanes; apart *= 2)
    sum.top = fmaxf(sum.top, __shfl_xor_sync(allLanes, sum.top, apart));

  // The draw itself needs no total. Only top-p and the logprobs do.
  if ((view != Adjusted || row.topP > 0) && sum.top > -infinity()) {
    float inverseTemperature = view == Adjusted ? row.inverseTemperature : 1;
#pragma unroll
    for (int i = 0; i < octetsPerLane * octetTokens; i++)
      sum.total += weight(octets[i / octetTokens].values[i % octetTokens], sum.top, inverseTemperature);
    for (int apart = 1; apart < warpLanes; apart *= 2) sum.total += __shfl_xor_sync(allLanes, sum.total, apart);
  }
  if (lane == 0) tilesOf(step, blockIdx.y, view)[tile] = sum;
}

// Grid: views of runs of tiles by the rows that have bits. A run's views are neighbours, and share the cache.
extern "C" __global__ void __launch_bounds__(maxScanThreads) scanRows(const Step step) {
  View view = View(blockIdx.x % step.views);
  int tile = (blockIdx.x / step.views * blockDim.x + threadIdx.x) / warpLanes;
  const Row row = step.rows[blockIdx.y];
  View last = row.removed ? Blocked : row.logprobs ? Allowed : Adjusted;
  if (tile < step.tileCount && view <= last) scanTile(step, row, view, tile);
}
