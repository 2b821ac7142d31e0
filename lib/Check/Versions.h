// The checks of rewritten kernels that have no counterpart in Check.h.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// For a pass that moves a run-time test, or joins two versions. `after` must
/// be well formed, and have the effects and control flow of `before` and then
/// those of the session's reference, apart from the test and its branch.
std::optional<std::string> findDifferenceBeyondTests(ModuleOp before,
                                                     ModuleOp after);

/// Whether the checker finds arguments that pass the test of a fast version.
/// If not, it has never run that version, and perhaps nothing can.
bool findsPassingArguments(ModuleOp fast);

/// Describes the first reduce, scan or sum of the finished code `ours` that may
/// round otherwise than in `stock`.
std::optional<std::string> findChangedRounding(ModuleOp ours, ModuleOp stock);

} // namespace triton_ext
