#include "Stock/Screen.h"

#include "IR/ControlFlow.h"

#include <set>

namespace triton_ext {

/// Stock's time grows with the square of the layouts that reach one value. At
/// this many it takes some tenths of a second.
static constexpr size_t kMaxLayoutsPerValue = 96;

/// Stock propagates layouts from these, and never rematerializes one.
static bool isAnchor(Operation *op, unsigned threads) {
  OpKind kind = kindOf(op);
  return kind == OpKind::Dot || kind == OpKind::Atomic ||
         (kind == OpKind::Load &&
          (1u << indexBits(shapeOf(op->getResult(0)))) >= threads);
}

static SmallVector<Value> fedBy(OpOperand &use, const ControlFlow &flow) {
  if (const Merge *merge = flow.mergeFedBy(&use))
    return llvm::to_vector(merge->targets);
  Operation *user = use.getOwner();
  if (!isComputation(user) || kindOf(user) == OpKind::Dot)
    return {};
  return llvm::filter_to_vector(ValueRange(user->getResults()), isTensor);
}

/// Going forward, stock collects every layout that can reach each value, and
/// transposes on several paths multiply those. A permutation of the index bits
/// stands for a layout here.
static bool multipliesLayouts(ModuleOp module, const ControlFlow &flow,
                              unsigned threads) {
  using Order = std::vector<Basis>;
  DenseMap<Value, std::set<Order>> reached;
  std::vector<std::pair<Value, Order>> pending;
  auto reach = [&](Value value, Order order) {
    // Across a change of size, start afresh.
    if (unsigned bits = indexBits(shapeOf(value)); order.size() != bits) {
      order.clear();
      for (unsigned bit = 0; bit < bits; ++bit)
        order.push_back(Basis(1) << bit);
    }
    if (reached[value].insert(order).second)
      pending.emplace_back(value, std::move(order));
  };
  for (Operation *op : opsInOrder(module))
    if (isAnchor(op, threads))
      reach(op->getResult(0), {});

  while (!pending.empty()) {
    auto [value, order] = std::move(pending.back());
    pending.pop_back();
    if (reached[value].size() > kMaxLayoutsPerValue)
      return true;
    for (OpOperand &use : value.getUses()) {
      Order next = order;
      if (kindOf(use.getOwner()) == OpKind::Trans)
        for (Basis &basis : next)
          basis = transposeIndex(shapeOf(value),
                                 transposeOrderOf(use.getOwner()), basis);
      for (Value result : fedBy(use, flow))
        reach(result, next);
    }
  }
  return false;
}

/// Going backward, stock rematerializes a value in each layout that is asked
/// for. Around a loop that rearranges the value, each copy asks for another.
static bool recomputesForEver(const Merge &carried, const ControlFlow &flow,
                              unsigned threads) {
  Value target = carried.targets.front();
  bool isAnchored = false;
  SetVector<Value> behind = backwardSlice(target, &flow, [&](Operation *op) {
    isAnchored |= isAnchor(op, threads);
    return !isAnchored;
  });
  if (isAnchored)
    return false;
  SetVector<Value> ahead;
  ahead.insert(target);
  for (size_t i = 0; i < ahead.size(); ++i)
    for (OpOperand &use : ahead[i].getUses())
      for (Value result : fedBy(use, flow))
        if (behind.contains(result) && ahead.insert(result) &&
            kindOf(use.getOwner()) == OpKind::Trans)
          return true;
  return false;
}

bool stallsStock(ModuleOp module, unsigned threads) {
  if (llvm::none_of(opsInOrder(module),
                    [](Operation *op) { return kindOf(op) == OpKind::Trans; }))
    return false;
  ControlFlow flow(module);
  return multipliesLayouts(module, flow, threads) ||
         llvm::any_of(flow.merges(), [&](const Merge &merge) {
           return kindOf(merge.owner) == OpKind::For &&
                  isTensor(merge.targets.front()) &&
                  recomputesForEver(merge, flow, threads);
         });
}

} // namespace triton_ext
