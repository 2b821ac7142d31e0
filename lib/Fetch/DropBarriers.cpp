// Takes the barriers out of a loop whose accesses turn out not to overlap.
//
// In finished code without buffers, a barrier op can only order global
// accesses. By the test, no access of the loop touches a byte that another one
// writes, or that it writes itself in another iteration. So only their order
// with accesses outside the loop can matter, and a barrier on each side keeps
// that.

#include "Fetch/LoopVersions.h"
#include "IR/Edits.h"

namespace triton_ext {

static SmallVector<Operation *> barriersIn(Operation *root) {
  return llvm::filter_to_vector(opsInOrder(root), [](Operation *op) {
    return kindOf(op) == OpKind::Barrier;
  });
}

/// Whether it may be a flag, which a barrier keeps behind the data that it
/// announces to another program.
static bool maySignal(const LoopAccess &access) {
  return access.writes() && (access.bypassesL1() || isAtomic(access.op));
}

static bool requireAllApart(ArrayRef<LoopAccess> accesses,
                            Footprints &footprints) {
  size_t pairs = 0;
  for (auto [index, first] : llvm::enumerate(accesses))
    for (const LoopAccess &second : accesses.drop_front(index)) {
      if (!first.writes() && !second.writes())
        continue;
      if (++pairs > kMaxTestedPairs || !footprints.isKnown(first) ||
          !footprints.isKnown(second))
        return false;
      if (first.op == second.op)
        footprints.requireApartFromLater(first, second);
      else
        footprints.requireApart(first, second);
    }
  return true;
}

llvm::json::Value dropBarriers(ModuleOp module) {
  SmallVector<PlainLoop, 0> loops = findPlainLoops(module);
  llvm::erase_if(loops, [](const PlainLoop &plain) {
    return barriersIn(plain.loop).empty() ||
           llvm::any_of(plain.accesses, maySignal);
  });
  if (loops.empty())
    return nullptr;
  LoopVersions versions(module, /*programs=*/0);
  size_t dropped = 0;
  for (const PlainLoop &plain : llvm::reverse(loops))
    versions.add(
        plain.loop, bytesOf(plain.accesses),
        [&](Footprints &footprints) {
          return requireAllApart(plain.accesses, footprints);
        },
        [&](TtirBuilder &builder, IRMapping &copies) {
          Operation *copy = builder.clone(*plain.loop, copies);
          for (Operation *barrier : barriersIn(copy)) {
            barrier->erase();
            ++dropped;
          }
          createBarrierBefore(copy);
          builder.clone(*copy->getPrevNode(), copies);
          return TtirBuilder::Values(copy->getResults());
        });
  if (!dropped)
    return nullptr;
  versions.finish();
  return llvm::json::Object{{"dropped", dropped}};
}

} // namespace triton_ext
