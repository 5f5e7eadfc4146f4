// Streams, events, modules and launches. Work runs only when something waits for it, so a missing wait shows.
#include <cstring>
#include <deque>
#include <memory>
#include <set>
#include <vector>

#include "emulator.h"

using Queue = std::deque<std::function<Result()>>;

struct Stream {
  std::shared_ptr<Queue> queue;  // a blocking stream shares the default stream's
};

// An event stands for the point of a queue at which it was last recorded.
struct Event {
  std::shared_ptr<Queue> queue;  // null until it is recorded
  std::shared_ptr<bool> reached;
};

namespace {

constexpr unsigned maxBlockThreads = 1024, maxGridRows = 65535;

auto& defaultStream = *new Stream{std::make_shared<Queue>()};
auto& streams = *new std::set<Stream*>;
auto& events = *new std::set<Event*>;

// Handles 1 and 2 are CU_STREAM_LEGACY and CU_STREAM_PER_THREAD.
Stream* resolve(Stream* stream) {
  if (uintptr_t(stream) <= 2) return &defaultStream;
  return streams.count(stream) ? stream : nullptr;
}

Result run(Queue& queue, const bool& enough = false) {
  for (; !queue.empty() && !enough; queue.pop_front())
    if (Result failure = queue.front()()) return breakContext(failure);
  return Success;
}

// What was queued after the event stays queued.
Result reach(const Event& event) { return event.queue ? run(*event.queue, *event.reached) : Success; }

}  // namespace

Result enqueue(Stream* stream, std::function<Result()> work) {
  if (!(stream = resolve(stream))) return InvalidHandle;
  stream->queue->push_back(std::move(work));
  return Success;
}

Result drain(Stream* stream) { return (stream = resolve(stream)) ? run(*stream->queue) : InvalidHandle; }

Result drainAll() {
  for (Stream* stream : streams)
    if (Result failure = drain(stream)) return failure;
  return drain(nullptr);
}

void resetStreams() {
  for (Stream* stream : streams) delete stream;
  streams.clear();
  for (Event* event : events) delete event;
  events.clear();
  defaultStream.queue->clear();
}

EXPORT Result cuStreamCreate(Stream** stream, unsigned flags) {
  ENTER(Context);
  constexpr unsigned nonBlocking = 1;
  if (flags > nonBlocking) return InvalidValue;
  streams.insert(*stream = new Stream{flags ? std::make_shared<Queue>() : defaultStream.queue});
  return Success;
}

EXPORT Result cuStreamDestroy_v2(Stream* stream) {
  ENTER(Context);
  if (!streams.count(stream)) return InvalidHandle;
  Result result = drain(stream);
  streams.erase(stream);
  delete stream;
  return result;
}

EXPORT Result cuStreamSynchronize(Stream* stream) {
  ENTER(Context);
  return drain(stream);
}

EXPORT Result cuEventCreate(Event** event, unsigned flags) {
  ENTER(Context);
  constexpr unsigned blockingSync = 1, disableTiming = 2;
  if (flags & ~(blockingSync | disableTiming)) return InvalidValue;
  events.insert(*event = new Event);
  return Success;
}

EXPORT Result cuEventDestroy_v2(Event* event) {
  ENTER(Context);
  if (!events.erase(event)) return InvalidHandle;
  delete event;
  return Success;
}

EXPORT Result cuEventRecord(Event* event, Stream* stream) {
  ENTER(Context);
  if (!events.count(event) || !(stream = resolve(stream))) return InvalidHandle;
  *event = {stream->queue, std::make_shared<bool>(false)};
  return enqueue(stream, [reached = event->reached] { return *reached = true, Success; });
}

EXPORT Result cuEventSynchronize(Event* event) {
  ENTER(Context);
  return events.count(event) ? reach(*event) : InvalidHandle;
}

// The stream waits for the event as it is now, whatever is recorded in it later.
EXPORT Result cuStreamWaitEvent(Stream* stream, Event* event, unsigned flags) {
  ENTER(Context);
  if (flags != 0) return InvalidValue;
  if (!events.count(event)) return InvalidHandle;
  return enqueue(stream, [awaited = *event] { return reach(awaited); });
}

// The image is only checked to be a fatbin: the kernels are compiled into this library.
EXPORT Result cuModuleLoadData(const void** module, const void* image) {
  ENTER(Context);
  constexpr uint32_t fatbinMagic = 0xba55ed50;
  if (uintptr_t(image) % 8 != 0 || memcmp(image, &fatbinMagic, sizeof fatbinMagic)) return InvalidImage;
  *module = &defaultStream;
  return Success;
}

EXPORT Result cuModuleUnload(const void* module) {
  ENTER(Context);
  return module ? Success : InvalidHandle;
}

EXPORT Result cuModuleGetFunction(const Kernel** kernel, const void* module, const char* name) {
  ENTER(Context);
  if (!module) return InvalidHandle;
  return (*kernel = findKernel(name)) ? Success : NotFound;
}

EXPORT Result cuLaunchKernel(const Kernel* kernel, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                             unsigned blockY, unsigned blockZ, unsigned sharedBytes, Stream* stream, void** parameters,
                             void** extra) {
  ENTER(Context);
  if (!kernel) return InvalidHandle;
  if (gridX == 0 || gridY == 0 || gridY > maxGridRows || blockX == 0 || blockX > maxBlockThreads) return InvalidValue;
  // What our kernels do not use is not emulated.
  if (gridZ != 1 || blockX % 32 || blockY != 1 || blockZ != 1 || sharedBytes || !parameters || extra) return InvalidValue;
  std::vector<char> parameter((char*)parameters[0], (char*)parameters[0] + kernel->parameterBytes);
  return enqueue(stream, [=] { return runGrid(*kernel, {gridX, gridY, 1}, blockX, parameter.data()); });
}
