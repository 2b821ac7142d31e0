// Puts a faster version ahead of a loop of finished code:
//
//   if (a test of the bounds, the grid and the addresses) new loop else old
//   loop
#pragma once

#include "Fetch/Footprints.h"
#include "Lowering/Barriers.h"
#include "mlir/IR/IRMapping.h"

namespace triton_ext {

/// The test has about ten instructions for each pair of accesses.
constexpr size_t kMaxTestedPairs = 32;

class LoopVersions {
public:
  /// Requires what the new loop needs. Returns whether there is to be one.
  using Planner = function_ref<bool(Footprints &)>;
  /// Returns the new loop's results, and notes the copy of each op. The loop is
  /// known to run, and its length plus eight steps to fit 32 bits.
  using Writer = function_ref<TtirBuilder::Values(TtirBuilder &, IRMapping &)>;

  /// Grids of over `programs` run the old loops, unless that is zero.
  LoopVersions(ModuleOp module, unsigned programs);

  /// Returns whether it has. This changes the users of the loop's results, so
  /// later loops must come first.
  bool add(ForOp loop, uint64_t bytesPerIteration, Planner plan, Writer write);
  /// To be called once, if any were added.
  void finish();

  Layouts layouts;
  const Target target;
  /// As they were.
  const Barriers barriers;

private:
  Value testWorth(TtirBuilder &builder, ForOp loop,
                  uint64_t bytesPerIteration) const;

  ModuleOp module;
  unsigned programs;
  /// Each op that Triton gave a barrier, or its copy in a new loop.
  SmallVector<Operation *> fenced;
};

} // namespace triton_ext
