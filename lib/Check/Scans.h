#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// For a rewrite of scans in finished code. It must keep the effects and have
/// consistent layouts. If every scan's combiner is known to be associative,
/// both modules are also run, as for `findDifferenceInAccesses`.
std::optional<std::string> findDifferenceInScans(ModuleOp before,
                                                 ModuleOp after);

} // namespace triton_ext
