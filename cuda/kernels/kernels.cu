// The sidecar's kernels. They include no CUDA header, so the emulated driver compiles this same file as host C++.
// After a change, run cuda/build-fatbin.sh.
#include "draw.h"
#include "mask.h"
#include "scan.h"
