#include "builtins.h"
const Kernel* findKernel(const char*) { return nullptr; }
