#include "Loops/RetileLoops.h"

#include "IR/DeadCode.h"
#include "Loops/EarlyLoads.h"
#include "Loops/Eligibility.h"
#include "Loops/Grid.h"
#include "Loops/Normalize.h"
#include "Loops/RowWriter.h"
#include "Observable/Exposure.h"
#include "Order/Marks.h"

namespace triton_ext {
namespace {

bool haveSameBounds(ForOp a, ForOp b) {
  return llvm::equal(a->getOperands().take_front(3),
                     b->getOperands().take_front(3), [](Value x, Value y) {
                       return x == y ||
                              (constantOf(x) && constantOf(x) == constantOf(y));
                     });
}

/// A reduce without an axis reshapes its operand first, even a vector.
void bypassIdleReshapes(ModuleOp module) {
  for (ReduceOp reduce : opsOfType<ReduceOp>(module))
    for (OpOperand &operand : reduce->getOpOperands())
      if (Operation *reshape = operand.get().getDefiningOp();
          kindOf(reshape) == OpKind::Reshape && reshape->hasOneUse() &&
          reshape->getOperand(0).getType() == operand.get().getType()) {
        operand.set(reshape->getOperand(0));
        reshape->erase();
      }
}

/// The row loops with the bounds of the first that has a chain.
SmallVector<RowLoop, 0> findRows(ModuleOp module, bool disjoint) {
  SmallVector<RowLoop, 0> rows;
  for (ForOp loop : opsOfType<ForOp>(module))
    if (std::optional<RowLoop> row = RowLoop::match(loop, disjoint))
      rows.push_back(std::move(*row));
  auto first = llvm::find_if(
      rows, [](const RowLoop &row) { return !row.chains.empty(); });
  if (first == rows.end())
    return {};
  ForOp model = first->tiled.loop;
  llvm::erase_if(rows, [&](const RowLoop &row) {
    return !haveSameBounds(row.tiled.loop, model);
  });
  // Kept rows are looked up by their tile, so the loops must end alike.
  bool areGuarded = llvm::all_of(rows, std::mem_fn(&RowLoop::isGuarded));
  for (RowLoop &row : rows)
    row.isGuarded = areGuarded;
  return rows;
}

/// Whether a reduce that is left as it is may get the same terms as one that is
/// regrouped (Observable/Rounding.h).
bool partsEquivalentReduces(ModuleOp module, ArrayRef<RowLoop> rows) {
  SmallVector<Operation *> regrouped;
  for (const RowLoop &row : rows)
    for (const Chain &chain : row.chains)
      llvm::copy_if(chain.finishes, std::back_inserter(regrouped),
                    isRoundingReduce);
  return !regrouped.empty() &&
         llvm::any_of(opsOfType<ReduceOrScanOp>(module),
                      [&](ReduceOrScanOp op) {
                        return isRoundingReduce(op) &&
                               !llvm::is_contained(regrouped, op) &&
                               shapeOf(op.getSrc())[op.getAxis()] ==
                                   rows.front().tiled.width;
                      });
}

bool hasPins(ModuleOp module) {
  Exposures exposures = readExposures(module);
  return llvm::any_of(llvm::make_second_range(exposures),
                      [](const Exposure &any) { return any.pin != Pin::None; });
}

struct RetileLoopsPass : ModulePass<RetileLoopsPass> {
  Option<unsigned> warps{*this, "warps", llvm::cl::init(4),
                         llvm::cl::desc("The number in a block")};
  Option<unsigned> lanes{*this, "lanes", llvm::cl::init(32),
                         llvm::cl::desc("The number in a warp")};
  Option<bool> choosesWarps{*this, "choose-warps",
                            llvm::cl::desc("The number of warps may change")};
  Option<bool> rereadsRows{*this, "reread",
                           llvm::cl::desc("Keep no row on chip")};
  Option<unsigned> sharedBytes{
      *this, "shared-bytes",
      llvm::cl::desc("The most shared memory that kept rows may take")};
  Option<bool> disjoint{
      *this, "disjoint",
      llvm::cl::desc("Two arguments overlap only at the same offsets")};

  void transform(ModuleOp module) {
    if (!llvm::isPowerOf2_32(warps) || !llvm::isPowerOf2_32(lanes) ||
        warps > 64 || lanes > 64)
      refuse("the numbers of warps and lanes must be powers of two, up to 64");
    findings() = nullptr;
    if (!mayRestructure(module))
      return;
    bypassIdleReshapes(module);
    normalizeLoops(module);
    SmallVector<RowLoop, 0> rows = findRows(module, disjoint);
    if (rows.empty() || partsEquivalentReduces(module, rows))
      return;
    Rereads rereads = findRereads(rows, disjoint);
    // Other loops are tuned for their warps, and pinned ops keep their layouts.
    bool hasOtherLoops = opsOfType<ForOp>(module).size() > rows.size();
    int64_t blocks = guessBlocks(module, choosesWarps);
    bool keepsLayouts = hasOtherLoops || hasPins(module);
    std::optional<Tiling> tiling =
        chooseTiling(module, rows, rereads,
                     {warps, lanes, choosesWarps && !keepsLayouts, blocks,
                      !rereadsRows, sharedBytes});
    if (!tiling)
      return;

    if (tiling->keepsRow())
      hoistRowConstants(rows, disjoint);
    llvm::json::Array chains;
    for (const RowLoop &row : rows)
      for (const Chain &chain : row.chains)
        chains.push_back(chain.name());
    rewriteRows(rows, *tiling, rereads);
    eraseDeadCode(module);
    // With other warps, no access is made by the threads that stock gives it.
    if (tiling->warps != warps)
      llvm::for_each(opsInOrder(module), detachFromStock);
    findings() = llvm::json::Object{
        {"loops", rows.size()},
        {"chains", std::move(chains)},
        {"has_other_loops", hasOtherLoops},
        {"needs_coalescing", keepsLayouts || tiling->home == Home::Shared},
        {"blocks", blocks},
        {"warps", tiling->warps},
        {"width", tiling->width()},
        {"unroll", tiling->unroll},
        {"keeps_row", tiling->keepsRow()},
        {"in_shared_memory", tiling->home == Home::Shared}};
  }
};

} // namespace

std::unique_ptr<NamedPass> createRetileLoopsPass() {
  return std::make_unique<RetileLoopsPass>();
}

} // namespace triton_ext
