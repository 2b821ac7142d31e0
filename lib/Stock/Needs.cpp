#include "Stock/Needs.h"

#include "Analysis/Reordering.h"
#include "IR/ControlFlow.h"
#include "IR/Json.h"
#include "IR/Ops.h"
#include "Observable/Trees.h"

namespace triton_ext {
namespace {

/// Each thread that ends up with a copy of a reduce's result has combined in an
/// order of its own. The copies are equal only if that cannot show.
bool copiesMayDiffer(Operation *op) {
  return kindOf(op) == OpKind::Reduce && dependsOnReductionOrder(op) &&
         (!soleCombinerOf(op) || productBehind(op->getOperand(0)));
}

} // namespace

bool dependsOnReductionOrder(Operation *op) {
  if (kindOf(op) != OpKind::Reduce && kindOf(op) != OpKind::Scan)
    return false;
  using enum Arithmetic;
  Operation *combiner = soleCombinerOf(op);
  return !combiner || !llvm::is_contained({Add, Mul, And, Or, Xor, Min, Max},
                                          arithmeticOf(combiner));
}

Operation *findNeedForStock(ModuleOp module, bool keepOrder) {
  for (Operation *op : opsInOrder(module))
    if (treatmentOf(op) >= Treatment::NeedsStock ||
        (keepOrder && dependsOnReductionOrder(op)))
      return op;
  return nullptr;
}

bool getsLayoutsFromLaterPasses(Operation *op) {
  // Even an unused descriptor gets a layout, which the launcher reads.
  auto isPlainData = [](Value value) {
    return !isa<OpaqueType>(value.getType()) || holdsPointers(value.getType());
  };
  for (Region &region : op->getRegions())
    if (!llvm::all_of(region.getArguments(), isPlainData))
      return true;
  // A loop's attributes ask for pipelining, fusion or warp specialization.
  OpKind kind = kindOf(op);
  if (kind == OpKind::For || kind == OpKind::While)
    return !op->getDiscardableAttrDictionary().empty();
  return isMatmul(op) || kind == OpKind::Gather ||
         (kind == OpKind::Unknown &&
          llvm::any_of(llvm::concat<Value>(op->getOperands(), op->getResults()),
                       [&](Value value) {
                         return isTensor(value) || !isPlainData(value);
                       }));
}

void reportNeedForStock(Operation *op) {
  if (op)
    Session::of(op->getContext()).report["needs_stock"] =
        toJson(describe(op, "needs stock's layouts"));
}

DenseSet<Operation *> opsToKeep(ModuleOp module, Layouts &layouts, bool all) {
  DenseSet<Operation *> found;
  if (!all && llvm::none_of(opsInOrder(module), dependsOnReductionOrder))
    return found;
  // The layouts of all that such a result flows into decide whose copy counts.
  found.insert_range(usersOfResults(
      llvm::filter_to_vector(opsInOrder(module), copiesMayDiffer),
      ControlFlow(module)));
  for (Operation *op : opsInOrder(module)) {
    if (all || dependsOnReductionOrder(op) || kindOf(op) == OpKind::Cat ||
        mayReorder(op))
      found.insert(op);
    // A product and its sum become one instruction, which rounds once, unless a
    // convert stands between them.
    if (dependsOnReductionOrder(op) || isFloatSum(op))
      for (Value operand : op->getOperands())
        if (Operation *product = productBehind(operand))
          found.insert_range(std::array{product, op});
  }
  // Where stock has parted keys from payloads, its bits are wrong.
  if (separatesKeysFromPayloads(module, layouts))
    for (Operation *op : opsInOrder(module))
      if (mayReorder(op))
        found.erase(op);
  return found;
}

} // namespace triton_ext
