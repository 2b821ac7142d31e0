// A ring of tiles in shared memory, which asynchronous copies fill with what
// one load would read in the next few iterations.
#pragma once

#include "Analysis/AxisInfo.h"
#include "Fetch/PlainLoop.h"
#include "IR/Layouts.h"
#include "IR/TtirBuilder.h"

namespace triton_ext {

/// The elements that one asynchronous copy moves for `load`. Zero if it cannot
/// take that way.
unsigned elementsPerCopy(const LoopAccess &load, const AxisInfo &proved,
                         Layouts &layouts);

class Ring {
public:
  /// Allocates `depth` tiles. `vector` is the load's `elementsPerCopy`.
  Ring(TtirBuilder &builder, Layouts &layouts, const LoopAccess &load,
       unsigned vector, unsigned depth);

  /// Starts to fill a slot, with zeros where `mask` is false.
  Operation *fill(Value slot, Value pointers, Value mask);
  Value read(Value slot);
  void free();

  /// Waits for all of the thread's own fills but the latest.
  static void wait(TtirBuilder &builder, unsigned pendingFills);

private:
  Value view(Value slot);

  TtirBuilder &builder;
  Operation *load;
  unsigned vector;
  /// A scalar travels as a tile of one element.
  RankedTensorType tile;
  Type slotType;
  Value buffer;
};

} // namespace triton_ext
