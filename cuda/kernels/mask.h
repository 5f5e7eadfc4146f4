// The sidecar's mask kernel.
#pragma once

#include "vectors.h"

// Grid: parts of a row by rows.
extern "C" __global__ void __launch_bounds__(maskThreads) maskRows(const Step step) {
  const Row row = step.rows[blockIdx.y];
  maskPart(step.type, row.logits, step.width, [&](int first) { return shownBits(step, row, Allowed, first); });
  keepMask(row, blockIdx.x * maskThreads + threadIdx.x, gridDim.x * maskThreads);
}
