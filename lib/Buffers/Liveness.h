// When each buffer of shared or tensor memory must keep its bytes. That is
//  - from its allocation to the last use of any of its names, and all through
//    any region that holds a use;
//  - while an asynchronous op that uses it may be unfinished;
//  - from the initialisation of an mbarrier in it to the invalidation;
//  - after an unknown user, until it is freed or its region ends.
// A dealloc is not a use.
#pragma once

#include "Buffers/Aliases.h"
#include "Buffers/Steps.h"

namespace triton_ext {

class Liveness {
public:
  /// The pipeliner predicates off the ops that would run past a loop's end, and
  /// leaves out their waits. A report may trust that; a rewrite must not.
  enum class Predicates { MayBeOn, OffUnlessAwaited };

  Liveness(Operation *function, const ControlFlow &flow,
           Predicates predicates = Predicates::MayBeOn)
      : aliases(function, flow), steps(function), predicates(predicates) {}

  BitVector of(const Buffer &buffer);

  const Aliases aliases;
  const Steps steps;

private:
  /// How far an asynchronous op has certainly come.
  struct Progress {
    /// Groups closed since it began, its own included.
    unsigned groups = 0;
    /// The mbarriers that will be signalled after it has finished.
    SmallVector<const Buffer *, 2> signals;
    bool operator==(const Progress &other) const = default;
  };

  void addName(Value name, BitVector &live) const;
  void addUntil(Operation *start, function_ref<bool(unsigned)> ends,
                BitVector &live) const;
  const BitVector &inFlight(Operation *op);
  BitVector leadingTo(BitVector targets, const BitVector &within) const;
  bool awaits(Operation *op, const Progress &progress) const;
  void advance(Operation *start, Operation *op, Progress &progress) const;
  bool finishes(Operation *start, unsigned step,
                const Progress &progress) const;

  Predicates predicates;
  DenseMap<Operation *, BitVector> flights;
};

} // namespace triton_ext
