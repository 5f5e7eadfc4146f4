// The device, its context, error names and fault injection.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "emulator.h"

namespace {

// There is one context. cuCtxCreate hands out the primary one.
struct Context {
  int users = 0;
  Result broken = Success;
} primary;

struct Fault {
  std::string function;
  long callsBefore = 0;
  Result result = Success;
};

std::mutex driverLock;
bool initialized = false;
thread_local std::vector<Context*> current;
auto& fault = *new Fault;  // never destroyed: other threads may still call while the process exits
auto& calls = *new std::map<std::string, long, std::less<>>;

const struct {
  Result result;
  const char *name, *text;
} errors[] = {
    {Success, "CUDA_SUCCESS", "no error"},
    {InvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {NotInitialized, "CUDA_ERROR_NOT_INITIALIZED", "the driver is not initialized"},
    {NoDevice, "CUDA_ERROR_NO_DEVICE", "no GPU is visible"},
    {InvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "no such device"},
    {InvalidImage, "CUDA_ERROR_INVALID_IMAGE", "not a kernel image"},
    {InvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {MapFailed, "CUDA_ERROR_MAP_FAILED", "the memory could not be mapped"},
    {InvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    {NotFound, "CUDA_ERROR_NOT_FOUND", "not found"},
    {IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS", "a kernel used an illegal address"},
    {LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "a kernel failed"},
};

Result admit(const char* name, Needs needs) {
  auto counted = calls.find(name);
  if (counted == calls.end()) counted = calls.emplace(name, 0).first;
  counted->second++;
  if (needs != Needs::Nothing && !initialized) return NotInitialized;
  if (needs == Needs::Context) {
    if (current.empty() || primary.users == 0) return InvalidContext;
    if (primary.broken) return primary.broken;
  }
  if (fault.function == name && fault.callsBefore-- == 0)
    return fault.result >= IllegalAddress ? breakContext(fault.result) : fault.result;
  return Success;
}

Result release() {
  if (primary.users == 0) return InvalidContext;
  if (--primary.users == 0) {
    resetStreams();
    resetMemory();
    primary.broken = Success;
  }
  return Success;
}

// Reads FUNCTION:CALLS:RESULT: after that many good calls, the function fails once with that result.
Result planFault(const char* plan) {
  char function[64];
  long callsBefore;
  int result;
  if (sscanf(plan, "%63[^:]:%ld:%d", function, &callsBefore, &result) != 3) return InvalidValue;
  fault = {function, callsBefore, Result(result)};
  return Success;
}

}  // namespace

Call::Call(const char* name, Needs needs) : lock(driverLock), refusal(admit(name, needs)) {}

Result breakContext(Result cause) { return primary.broken = cause; }

// Plans a fault, as the variable LOGITGATE_EMULATOR_FAULT does when a process starts.
EXPORT Result emulatorPlanFault(const char* plan) {
  ENTER(Nothing);
  return planFault(plan);
}

// Says how often an entry point has been called.
EXPORT Result emulatorCountCalls(const char* function, long* count) {
  ENTER(Nothing);
  *count = calls[function];
  return Success;
}

EXPORT Result cuInit(unsigned flags) {
  ENTER(Nothing);
  if (flags != 0) return InvalidValue;
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  if (visible && *visible != '0') return NoDevice;
  const char* plan = getenv("LOGITGATE_EMULATOR_FAULT");
  if (!initialized && plan && planFault(plan)) return InvalidValue;
  initialized = true;
  return Success;
}

EXPORT Result cuDriverGetVersion(int* version) {
  *version = 12090;
  return Success;
}

EXPORT Result cuGetErrorName(Result result, const char** name) {
  *name = nullptr;
  for (auto& error : errors)
    if (error.result == result) *name = error.name;
  return *name ? Success : InvalidValue;
}

EXPORT Result cuGetErrorString(Result result, const char** text) {
  *text = nullptr;
  for (auto& error : errors)
    if (error.result == result) *text = error.text;
  return *text ? Success : InvalidValue;
}

EXPORT Result cuDeviceGetCount(int* count) {
  ENTER(Init);
  *count = 1;
  return Success;
}

EXPORT Result cuDeviceGet(int* device, int ordinal) {
  ENTER(Init);
  if (ordinal != 0) return InvalidDevice;
  *device = 0;
  return Success;
}

EXPORT Result cuDeviceGetName(char* name, int capacity, int device) {
  ENTER(Init);
  if (device != 0) return InvalidDevice;
  snprintf(name, capacity, "emulated GPU");
  return Success;
}

// Processes that differ in LOGITGATE_EMULATOR_GPU, a number, have different GPUs.
EXPORT Result cuDeviceGetUuid_v2(unsigned char* uuid, int device) {
  ENTER(Init);
  if (device != 0) return InvalidDevice;
  const char* number = getenv("LOGITGATE_EMULATOR_GPU");
  for (int i = 0; i < 15; i++) uuid[i] = 0xe0 + i;
  uuid[15] = number ? atoi(number) : 0;
  return Success;
}

EXPORT Result cuDeviceGetAttribute(int* value, int attribute, int device) {
  ENTER(Init);
  if (device != 0) return InvalidDevice;
  enum { Multiprocessors = 16, CapabilityMajor = 75, CapabilityMinor = 76 };
  switch (attribute) {
    case Multiprocessors: *value = 8; return Success;  // few, so that small tests meet both split and whole rows
    case CapabilityMajor: *value = 9; return Success;
    case CapabilityMinor: *value = 0; return Success;
  }
  return InvalidValue;
}

EXPORT Result cuDevicePrimaryCtxRetain(Context** context, int device) {
  ENTER(Init);
  if (device != 0) return InvalidDevice;
  primary.users++;
  *context = &primary;
  return Success;
}

EXPORT Result cuDevicePrimaryCtxRelease_v2(int device) {
  ENTER(Init);
  return device == 0 ? release() : InvalidDevice;
}

EXPORT Result cuCtxCreate_v2(Context** context, unsigned, int device) {
  ENTER(Init);
  if (device != 0) return InvalidDevice;
  primary.users++;
  current.push_back(*context = &primary);
  return Success;
}

EXPORT Result cuCtxDestroy_v2(Context* context) {
  ENTER(Init);
  if (context != &primary) return InvalidContext;
  if (!current.empty()) current.pop_back();
  return release();
}

EXPORT Result cuCtxPushCurrent_v2(Context* context) {
  ENTER(Init);
  if (context != &primary) return InvalidContext;
  current.push_back(context);
  return Success;
}

EXPORT Result cuCtxPopCurrent_v2(Context** context) {
  ENTER(Init);
  if (current.empty()) return InvalidContext;
  if (context) *context = current.back();
  current.pop_back();
  return Success;
}

EXPORT Result cuCtxSetCurrent(Context* context) {
  ENTER(Init);
  if (context && context != &primary) return InvalidContext;
  if (!current.empty()) current.pop_back();
  if (context) current.push_back(context);
  return Success;
}

EXPORT Result cuCtxGetCurrent(Context** context) {
  ENTER(Init);
  *context = current.empty() ? nullptr : current.back();
  return Success;
}

EXPORT Result cuCtxGetDevice(int* device) {
  ENTER(Context);
  *device = 0;
  return Success;
}

EXPORT Result cuCtxSynchronize() {
  ENTER(Context);
  return drainAll();
}
