// An emulated libcuda.so.1: enough of the CUDA driver API to run logitgate and its callers without a GPU.
// Where the API leaves the driver a choice, it takes the one that is hardest on the caller.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>

enum Result {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidContext = 201,
  MapFailed = 205,
  InvalidHandle = 400,
  NotFound = 500,
  IllegalAddress = 700,
  LaunchFailed = 719,
};

using DevicePointer = uint64_t;
struct Stream;

#define EXPORT extern "C" __attribute__((visibility("default")))

// What a call needs to have happened before it.
enum class Needs { Nothing, Init, Context };

// A Call holds the driver's one lock, and says whether the entry point must fail at once.
struct Call {
  Call(const char* name, Needs needs);
  std::lock_guard<std::mutex> lock;
  Result refusal;
};

#define ENTER(needs)                    \
  Call call(__func__, Needs::needs);    \
  if (call.refusal) return call.refusal

// Marks the context as broken: as on a GPU, every later call in it fails the same way.
Result breakContext(Result cause);

// Queues work, which runs only when something waits for the stream. A null stream is the default one.
Result enqueue(Stream* stream, std::function<Result()> work);
Result drain(Stream* stream);
Result drainAll();

// Drop everything that the context owns.
void resetStreams();
void resetMemory();

struct Dim {
  unsigned x, y, z;
};

struct Kernel {
  const char* name;
  size_t parameterBytes;  // every kernel takes one struct
  void (*run)(const void* parameter);
};

const Kernel* findKernel(const char* name);
Result runGrid(const Kernel& kernel, Dim grid, unsigned threads, const void* parameter);
