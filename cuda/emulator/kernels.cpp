// The real kernels, compiled for the host.
#include "builtins.h"

#include "../kernels/kernels.cu"

#define KERNEL(name) {#name, sizeof(Step), [](const void* step) { name(*static_cast<const Step*>(step)); }}

const Kernel* findKernel(const char* name) {
  static const Kernel kernels[] = {KERNEL(maskRows), KERNEL(scanRows), KERNEL(drawRows)};
  for (const Kernel& kernel : kernels)
    if (strcmp(kernel.name, name) == 0) return &kernel;
  return nullptr;
}
