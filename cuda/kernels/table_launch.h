// The parameters of the table's kernels. _engine/cuda_table.py packs the same structs in Python.
// A step's lines travel inside the launch, so masking needs no upload. The kernels trust none of the numbers in them.
#pragma once

#include "row.h"

constexpr int fewLines = 16, maxLines = 256;
constexpr int maxInlineWords = 512;
constexpr int updateThreads = 1024, measureThreads = 1024;
constexpr int onlySlot = -1, banSlot = -2;

struct Table {
  u32* masks;
  u32 slots;
  u32 words;  // of a mask
  u32 pitch;  // words from one slot to the next
  int vocabulary;

  // Returns null for a slot that the table does not have.
  INLINE u32* maskOf(u32 slot) const { return slot < slots ? masks + u64(slot) * pitch : nullptr; }
};

struct Place {
  u32 request, position;
};

struct Batch {
  char* logits;
  u64 rowBytes;
  const int* bounds;  // each request's first row, then the end
  u32 requests, rows;
  int width;
  Type type;

  // Returns null for a place that the batch does not have.
  INLINE char* logitsAt(Place place) const {
    if (place.request >= requests) return nullptr;
    int begin = bounds[place.request];
    int end = bounds[place.request + 1];
    u64 row = u64(u32(begin)) + place.position;
    return begin < end && row < u32(end) && row < rows ? logits + row * rowBytes : nullptr;
  }
};

struct MaskLine {
  Place place;
  int slot, token;
};

struct Probe {
  Place place;
  int slot, valueSlot, rank;
};

enum MeasureStatus : int { Skipped, Measured, Unsound };

struct Removed {
  float mass;
  int token;
  float tokenMass;
};

struct Measure {
  MeasureStatus status;
  Removed structure, value;
  int ranked;
  int tokens[maxAlternatives];
  float logprobs[maxAlternatives];
};

template <int capacity>
struct Masking {
  Table table;
  Batch batch;
  MaskLine lines[capacity];
};

struct Measuring {
  Table table;
  Batch batch;
  Measure* measures;  // in pinned host memory
  Probe probes[maxLines];
};

// The payload holds the fields of SlotUpdates, one after another in the order of their numbers.
struct Updating {
  Table table;
  const u32* staged;  // the payload, or null if it is inlined
  u32 dense, copies, clears, patches;
  u32 inlined[maxInlineWords];
};

static_assert(sizeof(Masking<fewLines>) == 320 && sizeof(Masking<maxLines>) == 4160 && sizeof(Measuring) == 5192 &&
                  sizeof(Updating) == 2096 && sizeof(Measure) == 192,
              "keep cuda_table.py and table.py in step");

// Returns a bit for each token of the octet that is in the mask and below the limit. A null mask has none.
INLINE u32 octetBits(const u32* mask, int limit, int first) {
  if (!mask || first >= limit) return 0;
  return reinterpret_cast<const u8*>(mask)[first / octetTokens] & ((1u << min(limit - first, octetTokens)) - 1);
}
