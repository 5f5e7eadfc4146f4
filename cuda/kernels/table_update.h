// Applies SlotUpdates in one launch. A copy may read a mask that has just come, and a patch lands on a copy, so the
// order matters. But no word depends on a word of another column. So each block owns 32 columns of every slot, and
// its own barriers keep the order.
#pragma once

#include "table_launch.h"

// Grid: runs of 32 words of a mask. A warp takes one slot at a time, and a lane one word.
extern "C" __global__ void __launch_bounds__(updateThreads) updateSlots(const Updating __grid_constant__ job) {
  const Table& table = job.table;
  const u32* denseSlots = job.staged ? job.staged : job.inlined;
  const u32* denseWords = denseSlots + job.dense;
  const u32* copySlots = denseWords + job.dense * table.words;
  const u32* copySources = copySlots + job.copies;
  const u32* clearSlots = copySources + job.copies;
  const u32* patchOffsets = clearSlots + job.clears;
  const u32* patchWords = patchOffsets + job.patches;

  constexpr u32 warps = updateThreads / warpLanes;
  u32 warp = threadIdx.x / warpLanes;
  u32 column = blockIdx.x * warpLanes + threadIdx.x % warpLanes;
  bool inMask = column < table.words;

  for (u32 i = warp; inMask && i < job.dense; i += warps) {
    u32 word = denseWords[i * table.words + column];
    u32* mask = table.maskOf(denseSlots[i]);
    if (mask) mask[column] = word;
  }
  __syncthreads();
  for (u32 i = warp; inMask && i < job.copies; i += warps) {
    const u32* source = table.maskOf(copySources[i]);
    u32* mask = table.maskOf(copySlots[i]);
    if (mask) mask[column] = source ? source[column] : 0;
  }
  for (u32 i = warp; inMask && i < job.clears; i += warps) {
    u32* mask = table.maskOf(clearSlots[i]);
    if (mask) mask[column] = 0;
  }
  __syncthreads();
#pragma unroll 4
  for (u32 i = threadIdx.x; i < job.patches; i += updateThreads) {
    u32 offset = patchOffsets[i];
    u32 patched = offset % table.words;
    u32* mask = table.maskOf(offset / table.words);
    if (mask && patched / warpLanes == blockIdx.x) mask[patched] = patchWords[i];
  }
}
