// Loads each of a tile's repeated elements once.
//
// Triton emits a load for each register, even where it knows their addresses to
// be equal, as in `scales + k // 64`, and passes the whole tile through shared
// memory on its way to a matmul. This loads the first of each run, does the
// arithmetic that follows on that small tile, and repeats the result.
//
// This preserves the program. The address, mask and fill value are proved equal
// within a run (Analysis/EqualRuns.h), and the load is not volatile and keeps
// its position and its mark. Stock's memory order is restored afterwards, as
// for any other load.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Whether some load's elements come in runs. Takes TTIR.
bool loadsRuns(ModuleOp module);

/// Takes coalesced TTGIR. Returns how many loads have become smaller.
llvm::json::Value narrowLoads(ModuleOp module);

} // namespace triton_ext
