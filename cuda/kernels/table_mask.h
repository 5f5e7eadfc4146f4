// Masks logits with the table's slots.
#pragma once

#include "vectors.h"
#include "table_launch.h"

// Writes that logit alone, since other lines may ban its neighbours meanwhile.
INLINE void ban(const Batch& batch, char* logits, u32 token) {
  if (blockIdx.x != 0 || threadIdx.x != 0 || token >= u32(batch.width)) return;
  if (batch.type == Float32) reinterpret_cast<u32*>(logits)[token] = blockedFloat32;
  else reinterpret_cast<u16*>(logits)[token] = blockedHalf(batch.type);
}

INLINE void maskLine(const Table& table, const Batch& batch, MaskLine line) {
  char* logits = batch.logitsAt(line.place);
  if (!logits) return;
  if (line.slot == banSlot) return ban(batch, logits, line.token);
  if (line.slot == onlySlot) {
    return maskPart(batch.type, logits, batch.width, [&](int first) {
      u32 place = u32(line.token) - first;
      return place < octetTokens ? 1u << place : 0;
    });
  }
  const u32* mask = table.maskOf(line.slot);
  maskPart(batch.type, logits, batch.width, [&](int first) { return octetBits(mask, table.vocabulary, first); });
}

// Grid: parts of a row by lines. The two differ only in how many bytes a launch carries.
extern "C" __global__ void __launch_bounds__(maskThreads) maskFewLines(const Masking<fewLines> __grid_constant__ job) {
  maskLine(job.table, job.batch, job.lines[blockIdx.y]);
}

extern "C" __global__ void __launch_bounds__(maskThreads) maskLines(const Masking<maxLines> __grid_constant__ job) {
  maskLine(job.table, job.batch, job.lines[blockIdx.y]);
}
