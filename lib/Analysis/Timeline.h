// Whether barriers stand between two ops.
#pragma once

#include "IR/Session.h"
#include "llvm/ADT/ScopedHashTable.h"

namespace triton_ext {

/// The ops of a function by position, with some of them marked as barriers.
class Timeline {
public:
  /// The paths from one op to a later one, or around `loop` to an op of its
  /// next iteration.
  struct Span {
    Operation *from, *to;
    /// The loop's first block, which stays when the op is recreated.
    Block *loop = nullptr;
  };

  Timeline(Operation *function, function_ref<bool(Operation *)> isBarrier);

  /// Whether every path of `span` passes a barrier.
  bool isSeparated(const Span &span) const;
  /// The ways to get from one to the other, where `first` is written first.
  static SmallVector<Span, 3> spans(Operation *first, Operation *second);

private:
  struct Mark {
    unsigned position = 0;
    /// The nearest barriers that are on every path.
    unsigned sureBefore = 0, sureAfter = kNever;
    bool barrier = false;
  };
  static constexpr unsigned kNever = ~0u;

  /// The last barrier that a loop with these bounds runs in every iteration.
  using LoopBarriers = llvm::ScopedHashTable<std::pair<Value, Value>, unsigned>;

  /// Returns the last barrier that is sure to precede the end of the last
  /// block.
  unsigned markForward(Operation *parent, unsigned sure, LoopBarriers &loops,
                       function_ref<bool(Operation *)> isBarrier);
  void markBackward(Operation *parent, unsigned sure);

  DenseMap<Operation *, Mark> marks;
  /// The first and last position of each op with regions, by its first block.
  DenseMap<Block *, std::pair<unsigned, unsigned>> extents;
  unsigned clock = 0;
};

} // namespace triton_ext
