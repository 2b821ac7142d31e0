// A function as a graph of its global accesses and barriers. Those of a
// reference, the same kernel as stock compiles it, can be projected onto it.
#pragma once

#include "Lowering/Barriers.h"
#include "Order/Marks.h"

namespace triton_ext {

/// The stores that AMD's OptimizeEpilogue will rewrite, each with the convert
/// that it will remove.
using Bypasses = DenseMap<Operation *, Operation *>;

struct Step {
  /// The access, or the op that this step is a border or a barrier of.
  Operation *op = nullptr;
  bool accesses = false, writes = false;
  Fence fence = Fence::None;
  Mark mark;
  /// Null for an access by one thread, or by threads that we cannot tell.
  const Layout *layout = nullptr;
  /// Whether it is a load, store or atomic of one scalar.
  bool scalar = false;
  /// Whether it is a copy into shared memory, which runs ahead of its loop.
  bool prefetches = false;
  /// Whether it is a load that several warps repeat, each for a use of its own.
  bool feedsAllWarps = false;

  /// The predecessors. If empty, the previous step is the only one.
  SmallVector<unsigned, 2> from;
  /// If one of those is a back edge, the depth of that loop's body.
  unsigned loopDepth = 0;
  /// The first and the last step of the innermost op around this one.
  unsigned enclosing = 0, last = 0;
  /// Identifies a step across two compilations; all zero if nothing does.
  std::tuple<uint64_t, unsigned, uint64_t> key;

  // From the reference.
  /// Whether stock has a barrier just before this point.
  bool barrierRequired = false;
  /// Whether stock has this step, and in which layout.
  bool matched = false;
  const Layout *stockLayout = nullptr;
};

struct Trace {
  Trace(Operation *function, const Marks &marks, Layouts &layouts,
        const Target &target, function_ref<bool(Operation *)> vanishes,
        const Bypasses &bypassed = Bypasses());

  /// Fills in what steps take from the reference. Without one, stock may have a
  /// barrier anywhere.
  void project(const Trace *reference, Layouts &layouts);

  /// In the order in which they are written. The first is the function's entry.
  std::vector<Step> steps;
  Barriers barriers;
};

} // namespace triton_ext
