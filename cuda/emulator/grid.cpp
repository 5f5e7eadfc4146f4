// Runs a grid: blocks one after another, a block's threads as fibers. Each warp runs as far ahead as the
// barriers let it, forwards or backwards by chance, so that a missing barrier gives wrong results.
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <random>

#include "builtins.h"

Dim threadIdx, blockIdx, blockDim, gridDim;

extern char __start_block_shared[] __attribute__((weak)), __stop_block_shared[] __attribute__((weak));

namespace {

constexpr unsigned warpLanes = 32, maxThreads = 1024;
constexpr size_t stackBytes = 64 << 10;

enum class Wait { Warp, Block, Done };

struct Fiber {
  jmp_buf resume;
  bool started;
  Wait wait;
} fibers[maxThreads];

jmp_buf scheduler;
const Kernel* kernel;
const void* parameter;
unsigned reversed;  // all ones or zero
unsigned lanesLeft;

// Exchanges alternate between two buffers: a lane may enter the next while others still read the last.
uint64_t exchanged[2][warpLanes];
unsigned exchanges;

// Seeded, so that a failure repeats.
bool coin() {
  static std::minstd_rand random;
  return random() >> 16 & 1;
}

void threadMain();

// Jumps to the warp's next lane, or to the scheduler after the last. swapcontext would cost a system call.
[[noreturn]] void passOn() {
  if (lanesLeft == 0) _longjmp(scheduler, 1);
  threadIdx.x = threadIdx.x / warpLanes * warpLanes + (--lanesLeft ^ reversed) % warpLanes;
  Fiber& next = fibers[threadIdx.x];
  if (next.started) _longjmp(next.resume, 1);
  next.started = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = mmap(nullptr, stackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  context.uc_stack.ss_size = stackBytes - threadIdx.x % 64 * 64;  // staggered, or all stacks meet in one cache set
  makecontext(&context, threadMain, 0);
  setcontext(&context);
  __builtin_trap();
}

__attribute__((noinline)) void suspend(Wait wait) {
  fibers[threadIdx.x].wait = wait;
  if (!_setjmp(fibers[threadIdx.x].resume)) passOn();
}

void threadMain() {
  for (;;) {
    kernel->run(parameter);
    suspend(Wait::Done);
  }
}

__attribute__((noinline)) void stepWarp(unsigned warp) {
  threadIdx.x = warp * warpLanes;
  lanesLeft = warpLanes;
  if (!_setjmp(scheduler)) passOn();
  exchanges++;
}

bool waitAlike(unsigned first, unsigned count) {
  for (unsigned thread = first; thread < first + count; thread++)
    if (fibers[thread].wait != fibers[first].wait) return false;
  return true;
}

// Reports whether all threads met at every barrier.
bool runBlock() {
  if (__start_block_shared) memset(__start_block_shared, 0xff, __stop_block_shared - __start_block_shared);
  unsigned warps = blockDim.x / warpLanes;
  do {
    reversed = coin() ? ~0u : 0;
    for (unsigned turn = 0; turn < warps; turn++) {
      unsigned warp = reversed ? turn : warps - 1 - turn;
      do {
        stepWarp(warp);
        if (!waitAlike(warp * warpLanes, warpLanes)) return false;
      } while (fibers[warp * warpLanes].wait == Wait::Warp);
    }
    if (!waitAlike(0, blockDim.x)) return false;
  } while (fibers[0].wait != Wait::Done);
  return true;
}

}  // namespace

void __syncthreads() { suspend(Wait::Block); }

const uint64_t* exchangeInWarp(uint64_t value) {
  uint64_t* values = exchanged[exchanges % 2];
  values[threadIdx.x % warpLanes] = value;
  suspend(Wait::Warp);
  return values;
}

Result runGrid(const Kernel& launched, Dim grid, unsigned threads, const void* given) {
  kernel = &launched, parameter = given;
  gridDim = grid, blockDim = {threads, 1, 1};
  bool backwards = coin();
  unsigned blocks = grid.x * grid.y;
  for (unsigned turn = 0; turn < blocks; turn++) {
    unsigned block = backwards ? blocks - 1 - turn : turn;
    blockIdx = {block % grid.x, block / grid.x, 0};
    if (runBlock()) continue;
    for (Fiber& fiber : fibers) fiber.started = false;  // they are stuck inside the kernel
    return LaunchFailed;
  }
  return Success;
}
