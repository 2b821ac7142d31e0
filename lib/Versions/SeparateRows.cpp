#include "Versions/SeparateRows.h"

#include "Analysis/Distinctness.h"
#include "IR/Attributes.h"
#include "IR/Dependencies.h"
#include "IR/Tags.h"
#include "Observable/Exposure.h"
#include "Order/Marks.h"

namespace triton_ext {

/// Each pair of a stride and a length takes an analysis of the kernel.
static constexpr size_t kMaxPairs = 16;

static bool isDistinct(ModuleOp module, AccessOp store) {
  ControlFlow flow(module);
  Signs signs(module, flow);
  return distinctnessOf(store, Scope::OneIteration,
                        AxisInfo(module, flow, signs),
                        signs) != Distinctness::Unproved;
}

static bool isSize(Value value) {
  return integerWidthOf(value) >= 32 && !constantOf(value) &&
         RunTimeTest::isSameInAllPrograms(value);
}

/// The variables that all programs agree on, where they enter `root`.
static SmallVector<Value> sizesIn(Value root) {
  auto follows = [](Operation *op) {
    return isComputation(op) && !isSize(op->getResult(0));
  };
  return llvm::filter_to_vector(dependenciesOf(root, follows), isSize);
}

/// Triton's launcher gives equal arguments equal hints.
static bool mayBeEqual(Value stride, Value length) {
  while (isSignExtension(stride.getDefiningOp()))
    stride = stride.getDefiningOp()->getOperand(0);
  return !isa<BlockArgument>(stride) ||
         hintOf(stride, kDivisibility) == hintOf(length, kDivisibility);
}

/// Puts `length` in the place of `stride`, if that makes `store` distinct.
static bool tryAsStride(ModuleOp module, AccessOp store, Value stride,
                        Value length, RunTimeTest &test) {
  SmallVector<OpOperand *> uses = test.usesInKernel(stride);
  for (OpOperand *use : uses) {
    Operation *user = use->getOwner();
    use->set(TtirBuilder(user, withoutTags(user->getLoc()))
                 .resize(length, stride.getType()));
  }
  bool helps = isDistinct(module, store);
  if (helps)
    test.require(
        test.builder.compare(Comparison::Eq, test.atEntry(stride),
                             test.builder.resize(length, stride.getType())));
  else
    for (OpOperand *use : uses)
      use->set(stride);
  return helps;
}

static bool separate(ModuleOp module, AccessOp store, RunTimeTest &test) {
  if (isDistinct(module, store))
    return true;
  if (!store.getMask())
    return false;
  size_t pairs = 0;
  for (Value stride : sizesIn(store.getPtr()))
    for (Value length : sizesIn(store.getMask()))
      // An argument is defined wherever the stride is used.
      if (isa<BlockArgument>(length) && length != stride &&
          integerWidthOf(length) <= integerWidthOf(stride) &&
          mayBeEqual(stride, length) && ++pairs <= kMaxPairs &&
          tryAsStride(module, store, stride, length, test))
        return true;
  return false;
}

void separateRows(ModuleOp module, RunTimeTest &test) {
  Exposures freed;
  for (StoreOp store : opsOfType<StoreOp>(module))
    if (std::optional<Exposure> exposure = readExposure(store);
        exposure && exposure->pin == Pin::Collision &&
        separate(module, store, test))
      (freed[store] = *exposure).pin = Pin::None;
  if (freed.empty())
    return;
  writeExposures(freed);
  Marks marks = readMarks(module), now = markOps(module);
  for (auto &[op, mark] : marks) {
    mark.distinct = now.lookup(op).distinct;
    mark.distinctInLoops = now.lookup(op).distinctInLoops;
  }
  writeMarks(marks);
}

} // namespace triton_ext
