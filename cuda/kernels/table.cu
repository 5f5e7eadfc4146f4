// The kernels of the resident table, which the Python package launches in an engine's own process.
// After a change, run cuda/build-fatbin.sh.
#include "table_mask.h"
#include "table_measure.h"
#include "table_update.h"
