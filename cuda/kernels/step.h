// What the host and the kernels exchange. layout.go declares the same structs and constants in Go.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

constexpr int warpLanes = 32;
constexpr int octetTokens = 8;    // what a thread loads at once: one byte of a mask, 16 or 32 bytes of logits
constexpr int groupTokens = 64;   // fixed by the definition of the draw
constexpr int tileTokens = 1024;  // what a warp scans
constexpr int tileGroups = tileTokens / groupTokens;
constexpr int maxListed = 2048;   // the longest mask that comes as a list of tokens
constexpr int maxAlternatives = 20;

constexpr int maskThreads = 128, maskVectorsPerThread = 4;
constexpr int maxScanThreads = 128;
constexpr int maxDrawThreads = 1024;

enum Type : int { Float32 = 1, Float16, BFloat16 };

// A View shows some of a row's tokens, and all others as -inf.
enum View : int {
  Adjusted,  // the allowed tokens, after bias and penalties
  Allowed,   // the allowed tokens' raw logits
  Blocked,   // the blocked tokens' raw logits
  viewCount,
};

struct __align__(16) Vector {
  u32 words[4];
};

struct __align__(16) Adjustment {
  int token;
  float bias, repetition, penalty;
};

struct Row {
  char* logits;
  const Vector* mask;             // bits, or the tokens of a listed row; null allows the whole vocabulary
  Vector* slot;                   // where to keep a mask that came with this step, or null
  const Adjustment* adjustments;  // ascending, or null
  const int* tileAdjustments;     // each tile's first adjustment, then their count
  u64 key;                        // of the draw
  int maskVectors;
  int listed;                     // how many tokens the mask lists; -1 for bits
  float inverseTemperature;       // 0 is greedy
  float minPGap;                  // how far from the top min-p keeps values: not positive, -inf when off
  float topP;                     // 0 is off
  int topK;                       // 0 is off
  int logprobs, alternatives, removed;
  int outcome;                    // index into Step::outcomes
};

// A Softmax sums up some values: the highest, and the sum of all weights when the highest weighs 1.
struct __align__(8) Softmax {
  float top, total;
};

struct TokenLogprob {
  int token;
  float logprob;
};

enum Status : int { Unwritten, Drawn, NotFinite, NoToken };

struct Outcome {
  Status status;
  TokenLogprob drawn, blocked;
  float removedMass;
  int alternativeCount;
  TokenLogprob alternatives[maxAlternatives];
};

// The parameter of every kernel.
struct Step {
  const Row* rows;    // those with bits come before the listed ones
  Outcome* outcomes;  // in pinned host memory
  float* peaks;       // [row][view][group]: the group's highest value
  Softmax* tiles;     // [row][view][tile]
  Type type;
  int width, vocabulary, tileCount;
  int views;  // the most that any row needs scanned
};

static_assert(sizeof(Row) == 88 && sizeof(Outcome) == 188 && sizeof(Step) == 56, "keep layout.go in step");
