#include "Check/Versions.h"

#include "Analysis/Frequencies.h"
#include "IR/Validate.h"
#include "Observable/Trees.h"
#include "Stock/Needs.h"
#include "Versions/RunTimeTest.h"

#include <map>
#include <set>

namespace triton_ext {

static SmallVector<Operation *> effectsOf(ModuleOp module) {
  return llvm::filter_to_vector(opsInOrder(module), [](Operation *op) {
    using enum OpKind;
    // Splitting a test off also erases the loads that nothing uses.
    return !isComputation(op) && !isPlainRead(op) && !isCondition(op) &&
           !op->hasAttr(kVersionsAttribute) &&
           !llvm::is_contained({Func, Return, Yield}, kindOf(op));
  });
}

std::optional<std::string> findDifferenceBeyondTests(ModuleOp before,
                                                     ModuleOp after) {
  validate(after, Stage::Ttir);
  SmallVector<Operation *> expected = effectsOf(before);
  if (ModuleOp other = Session::of(before.getContext()).reference)
    expected.append(effectsOf(other));
  for (auto [old, now] : llvm::zip_longest(expected, effectsOf(after))) {
    if (!now)
      return describe(*old, "was dropped");
    if (!old || (*old)->getName() != (*now)->getName() ||
        (*old)->getLoc() != (*now)->getLoc())
      return describe(*now, "was added or moved");
  }
  return std::nullopt;
}

/// Nothing for an op whose result no layout can change.
static std::optional<Tree> roundingOf(Operation *op, Layouts &layouts) {
  if (dependsOnReductionOrder(op)) {
    Tree tree = treeOf(op, layouts, Detail::Fusion);
    tree.push_back(loopDepthOf(op));
    return tree;
  }
  if (isFloatSum(op) && llvm::any_of(op->getOperands(), productBehind))
    return Tree{countFusedProducts(op, layouts)};
  return std::nullopt;
}

// Only its location tells which of stock's ops one of ours stands for. So it
// must round as all of those that share it do.
std::optional<std::string> findChangedRounding(ModuleOp ours, ModuleOp stock) {
  Layouts layouts(ours.getContext());
  auto keyOf = [](Operation *op) {
    return std::pair(op->getName().getAsOpaquePointer(),
                     op->getLoc().getAsOpaquePointer());
  };
  std::map<decltype(keyOf(ours)), std::set<Tree>> stocks;
  for (Operation *op : opsInOrder(stock))
    if (std::optional<Tree> rounding = roundingOf(op, layouts))
      stocks[keyOf(op)].insert(*rounding);
  for (Operation *op : opsInOrder(ours))
    if (std::optional<Tree> rounding = roundingOf(op, layouts);
        rounding && stocks[keyOf(op)] != std::set{*rounding})
      return describe(op, "may round differently from stock");
  return std::nullopt;
}

} // namespace triton_ext
