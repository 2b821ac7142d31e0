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

/// Only its name and location tell which of stock's ops one of ours stands for.
using Origin = std::pair<const void *, const void *>;

static Origin originOf(Operation *op) {
  return {op->getName().getAsOpaquePointer(),
          op->getLoc().getAsOpaquePointer()};
}

/// All that decides the bits of the ops whose results depend on layouts.
static std::map<Origin, std::set<Tree>> roundingsOf(ModuleOp module,
                                                    Layouts &layouts) {
  std::map<Origin, std::set<Tree>> roundings;
  for (Operation *op : opsToKeep(module, layouts, /*all=*/false)) {
    if (changesLayout(op) || isFloatProduct(op))
      continue;
    Tree rounding = {loopDepthOf(op)};
    if (dependsOnReductionOrder(op))
      llvm::append_range(rounding, treeOf(op, layouts, Detail::Fusion));
    else if (isFloatSum(op))
      rounding.push_back(countFusedProducts(op, layouts));
    else
      // It permutes a reduce's terms, or picks among copies of its result.
      for (Value value :
           llvm::concat<Value>(op->getOperands(), op->getResults()))
        rounding.push_back(intptr_t(layouts.of(value)));
    roundings[originOf(op)].insert(rounding);
  }
  return roundings;
}

std::optional<std::string> findChangedRounding(ModuleOp ours, ModuleOp stock) {
  Layouts layouts(ours.getContext());
  auto own = roundingsOf(ours, layouts), stocks = roundingsOf(stock, layouts);
  for (Operation *op : opsInOrder(ours)) {
    auto found = own.find(originOf(op));
    // Two sums of one origin could have swapped their ways of rounding.
    if (found != own.end() &&
        (found->second != stocks[found->first] ||
         (found->second.size() > 1 &&
          (dependsOnReductionOrder(op) || isFloatSum(op)))))
      return describe(op, "may round differently from stock");
  }
  return std::nullopt;
}

} // namespace triton_ext
