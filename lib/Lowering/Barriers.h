// Where Triton's lowering makes a block's warps wait for each other. Some of
// those barriers follow from an op's layouts. The others guard shared memory,
// and follow from addresses that are not known yet.
#pragma once

#include "IR/Layouts.h"
#include "Target/Target.h"

namespace triton_ext {

enum class Fence {
  None,
  /// There may be a barrier, to guard buffers that the IR names.
  ForBuffers,
  /// There may be a barrier, to guard scratch memory.
  ForScratch,
  /// There is one, but on this GPU it is not sure to order global memory.
  SharedOnly,
  Full,
};

inline bool isCertain(Fence fence) { return fence >= Fence::SharedOnly; }

class Barriers {
public:
  /// `vanishes` picks the converts that will be gone before the lowering.
  Barriers(Operation *function, Layouts &layouts, const Target &target,
           function_ref<bool(Operation *)> vanishes);

  /// The barrier ahead of whatever `op` does to global memory.
  Fence before(Operation *op) const { return fences.lookup(op).first; }
  Fence after(Operation *op) const { return fences.lookup(op).second; }

  /// About how many barriers `op` is lowered with.
  unsigned countAt(Operation *op) const {
    return (before(op) != Fence::None) + (after(op) != Fence::None) +
           waitsTwice.contains(op);
  }

  /// Whether both use shared memory in the same way, and so get the same
  /// barriers.
  bool isLike(const Barriers &other) const { return uses == other.uses; }

private:
  friend class BarrierFinder;
  DenseMap<Operation *, std::pair<Fence, Fence>> fences;
  /// The ops that may also wait before they fill their scratch.
  DenseSet<Operation *> waitsTwice;
  /// The name and the types of each op that touches shared memory or waits.
  std::vector<const void *> uses;
};

} // namespace triton_ext
