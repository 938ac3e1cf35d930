// What functions that a whole work-group calls together share.

#pragma once

#include "types.h"

HELPER uint group_size(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

// Local memory with room for one value from each sub-group, and one more. The linker provides it.
PURE local ulong *__amdocl_group_scratch(void);
