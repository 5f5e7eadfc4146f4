// The real kernels, compiled for the host.
#include "builtins.h"

#include "../kernels/kernels.cu"
#include "../kernels/table.cu"

#define KERNEL(name, Parameter) \
  {#name, sizeof(Parameter), [](const void* parameter) { name(*static_cast<const Parameter*>(parameter)); }}

const Kernel* findKernel(const char* name) {
  static const Kernel kernels[] = {
      KERNEL(maskRows, Step),
      KERNEL(scanRows, Step),
      KERNEL(drawRows, Step),
      KERNEL(updateSlots, Updating),
      KERNEL(maskFewLines, Masking<fewLines>),
      KERNEL(maskLines, Masking<maxLines>),
      KERNEL(measureProbes, Measuring),
  };
  for (const Kernel& kernel : kernels)
    if (strcmp(kernel.name, name) == 0) return &kernel;
  return nullptr;
}
