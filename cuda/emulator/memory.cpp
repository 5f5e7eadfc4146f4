// Device memory, pinned memory, copies and IPC. Each allocation is a memfd between guard pages.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "emulator.h"

namespace {

constexpr size_t totalBytes = size_t(16) << 30;
constexpr size_t alignment = 256;  // what cuMemAlloc promises
constexpr size_t guardBytes = 1 << 20;
constexpr int poison = 0xff;  // fresh memory is not zero on a GPU; this reads as NaN and -1

enum class Kind { Device, Pinned, Imported };

struct Allocation {
  Kind kind;
  size_t size;
  int file;
  uint64_t inode;
  char* reservation;
  int opens;
};

// The 64 opaque bytes of a CUipcMemHandle. The check fills the rest, so that any change is noticed.
struct IpcHandle {
  uint64_t process, file, inode, size, check[4];
};
constexpr uint64_t handleCheck[4] = {0x6c6f676974, 0x67617465, 0x656d756c, 0x61746564};

auto& allocations = *new std::map<DevicePointer, Allocation>;
size_t usedBytes = 0;

size_t roundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }
size_t inPages(size_t size) { return roundUp(size, getpagesize()); }

// Maps the file, which it takes over, so that the allocation ends as near the guard as its alignment allows.
Result mapFile(int file, Kind kind, size_t size, DevicePointer* pointer) {
  struct stat status;
  size_t mapped = inPages(size);
  char* reservation = (char*)mmap(nullptr, mapped + 2 * guardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reservation == MAP_FAILED || fstat(file, &status) ||
      mmap(reservation + guardBytes, mapped, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
    close(file);
    return OutOfMemory;
  }
  *pointer = DevicePointer(reservation + guardBytes + mapped - roundUp(size, alignment));
  allocations[*pointer] = {kind, size, file, status.st_ino, reservation, 1};
  if (kind == Kind::Device) usedBytes += size;
  return Success;
}

Result allocate(Kind kind, size_t size, DevicePointer* pointer) {
  if (size == 0) return InvalidValue;
  if (size > totalBytes - usedBytes) return OutOfMemory;
  int file = memfd_create("emulated-gpu", MFD_CLOEXEC);
  if (file < 0) return OutOfMemory;
  if (ftruncate(file, inPages(size))) {
    close(file);
    return OutOfMemory;
  }
  if (Result failure = mapFile(file, kind, size, pointer)) return failure;
  memset((void*)*pointer, poison, size);
  return Success;
}

void unmap(const Allocation& allocation) {
  munmap(allocation.reservation, inPages(allocation.size) + 2 * guardBytes);
  close(allocation.file);
  if (allocation.kind == Kind::Device) usedBytes -= allocation.size;
}

Result release(DevicePointer pointer, Kind kind) {
  auto found = allocations.find(pointer);
  if (found == allocations.end() || found->second.kind != kind) return InvalidValue;
  if (Result failure = drainAll()) return failure;
  if (--found->second.opens == 0) {
    unmap(found->second);
    allocations.erase(found);
  }
  return Success;
}

// Returns the allocation that holds all of the range, or null.
const std::pair<const DevicePointer, Allocation>* holder(DevicePointer pointer, size_t size) {
  auto after = allocations.upper_bound(pointer);
  if (after == allocations.begin()) return nullptr;
  auto& found = *--after;
  size_t offset = pointer - found.first;
  return offset < found.second.size && size <= found.second.size - offset ? &found : nullptr;
}

bool pinned(const void* host, size_t size) {
  auto found = holder(DevicePointer(host), size);
  return found && found->second.kind == Kind::Pinned;
}

Result copyLater(Stream* stream, void* to, const void* from, size_t size) {
  return enqueue(stream, [=] { return memmove(to, from, size), Success; });
}

// Pageable memory is read now and pinned memory when the copy runs. Neither has arrived on return.
Result upload(Stream* stream, DevicePointer to, const void* from, size_t size) {
  if (size == 0) return Success;
  if (!holder(to, size)) return InvalidValue;
  if (pinned(from, size)) return copyLater(stream, (void*)to, from, size);
  return enqueue(stream, [to, staged = std::vector<char>((char*)from, (char*)from + size)] {
    return memcpy((void*)to, staged.data(), staged.size()), Success;
  });
}

Result download(Stream* stream, void* to, DevicePointer from, size_t size, bool wait) {
  if (size == 0) return Success;
  if (!holder(from, size)) return InvalidValue;
  if (Result failure = copyLater(stream, to, (void*)from, size)) return failure;
  return wait || !pinned(to, size) ? drain(stream) : Success;
}

Result copyOnDevice(Stream* stream, DevicePointer to, DevicePointer from, size_t size) {
  if (size == 0) return Success;
  if (!holder(to, size) || !holder(from, size)) return InvalidValue;
  return copyLater(stream, (void*)to, (void*)from, size);
}

Result fill(Stream* stream, DevicePointer to, unsigned char value, size_t size) {
  if (!holder(to, size)) return InvalidValue;
  return enqueue(stream, [=] { return memset((void*)to, value, size), Success; });
}

}  // namespace

void resetMemory() {
  for (auto& entry : allocations) unmap(entry.second);
  allocations.clear();
}

EXPORT Result cuMemGetInfo_v2(size_t* free, size_t* total) {
  ENTER(Context);
  *free = totalBytes - usedBytes;
  *total = totalBytes;
  return Success;
}

EXPORT Result cuMemAlloc_v2(DevicePointer* pointer, size_t size) {
  ENTER(Context);
  return allocate(Kind::Device, size, pointer);
}

EXPORT Result cuMemFree_v2(DevicePointer pointer) {
  ENTER(Context);
  return release(pointer, Kind::Device);
}

EXPORT Result cuMemHostAlloc(void** host, size_t size, unsigned) {
  ENTER(Context);
  return allocate(Kind::Pinned, size, (DevicePointer*)host);
}

EXPORT Result cuMemHostGetDevicePointer_v2(DevicePointer* pointer, void* host, unsigned flags) {
  ENTER(Context);
  if (flags != 0 || !pinned(host, 1)) return InvalidValue;
  *pointer = DevicePointer(host);
  return Success;
}

EXPORT Result cuMemFreeHost(void* host) {
  ENTER(Context);
  return release(DevicePointer(host), Kind::Pinned);
}

EXPORT Result cuMemGetAddressRange_v2(DevicePointer* base, size_t* size, DevicePointer pointer) {
  ENTER(Context);
  auto found = holder(pointer, 1);
  if (!found) return NotFound;
  if (base) *base = found->first;
  if (size) *size = found->second.size;
  return Success;
}

EXPORT Result cuMemcpyHtoD_v2(DevicePointer to, const void* from, size_t size) {
  ENTER(Context);
  if (Result failure = drain(nullptr)) return failure;
  if (Result failure = upload(nullptr, to, from, size)) return failure;
  return pinned(from, size) ? drain(nullptr) : Success;
}

EXPORT Result cuMemcpyHtoDAsync_v2(DevicePointer to, const void* from, size_t size, Stream* stream) {
  ENTER(Context);
  return upload(stream, to, from, size);
}

EXPORT Result cuMemcpyDtoH_v2(void* to, DevicePointer from, size_t size) {
  ENTER(Context);
  return download(nullptr, to, from, size, true);
}

EXPORT Result cuMemcpyDtoHAsync_v2(void* to, DevicePointer from, size_t size, Stream* stream) {
  ENTER(Context);
  return download(stream, to, from, size, false);
}

EXPORT Result cuMemcpyDtoD_v2(DevicePointer to, DevicePointer from, size_t size) {
  ENTER(Context);
  return copyOnDevice(nullptr, to, from, size);
}

EXPORT Result cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, size_t size, Stream* stream) {
  ENTER(Context);
  return copyOnDevice(stream, to, from, size);
}

EXPORT Result cuMemsetD8_v2(DevicePointer to, unsigned char value, size_t size) {
  ENTER(Context);
  return fill(nullptr, to, value, size);
}

EXPORT Result cuMemsetD8Async(DevicePointer to, unsigned char value, size_t size, Stream* stream) {
  ENTER(Context);
  return fill(stream, to, value, size);
}

// A handle names a whole allocation, wherever in it the pointer lies.
EXPORT Result cuIpcGetMemHandle(IpcHandle* handle, DevicePointer pointer) {
  ENTER(Context);
  auto found = holder(pointer, 1);
  if (!found || found->second.kind != Kind::Device) return InvalidValue;
  *handle = {uint64_t(getpid()), uint64_t(found->second.file), found->second.inode, found->second.size, {}};
  memcpy(handle->check, handleCheck, sizeof handleCheck);
  return Success;
}

EXPORT Result cuIpcOpenMemHandle_v2(DevicePointer* pointer, IpcHandle handle, unsigned flags) {
  ENTER(Context);
  constexpr unsigned lazyEnablePeerAccess = 1;
  if (flags != lazyEnablePeerAccess || memcmp(handle.check, handleCheck, sizeof handleCheck)) return InvalidValue;
  if (handle.process == uint64_t(getpid())) return InvalidContext;  // the driver refuses a process its own handles
  for (auto& [address, allocation] : allocations) {
    if (allocation.kind != Kind::Imported || allocation.inode != handle.inode) continue;
    allocation.opens++;
    *pointer = address;
    return Success;
  }
  std::string path = "/proc/" + std::to_string(handle.process) + "/fd/" + std::to_string(handle.file);
  struct stat status;
  if (stat(path.c_str(), &status) || status.st_ino != handle.inode || size_t(status.st_size) != inPages(handle.size))
    return InvalidHandle;
  int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  return file < 0 ? MapFailed : mapFile(file, Kind::Imported, handle.size, pointer);
}

EXPORT Result cuIpcCloseMemHandle(DevicePointer pointer) {
  ENTER(Context);
  return release(pointer, Kind::Imported);
}
