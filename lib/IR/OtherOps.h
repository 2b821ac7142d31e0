// The ops of Triton's dialects that have no layout rule, and what each does to
// global memory.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

enum class Treatment {
  /// Our pass chooses its layouts.
  Ruled,
  /// It has no tensors, or the pass that made it chose their layouts and
  /// stock's RemoveLayoutConversions leaves them too.
  Kept,
  /// Its meaning may depend on layouts that only stock's pass can tell.
  Stocks,
  /// No table has its name. It gets the same as `Stocks`.
  Unlisted,
};

Treatment treatmentOf(StringRef name);
/// The same for one op: packed assembly, for one, is not what its name says.
Treatment treatmentOf(Operation *op);

enum class Effect { None, Reads, Writes };

/// What `op` itself may do to global memory. A write may read as well.
Effect globalEffectOf(Operation *op);

} // namespace triton_ext
