#include "IR/Validate.h"

#include "IR/ControlFlow.h"
#include "IR/Memory.h"
#include "mlir/IR/Dominance.h"

namespace triton_ext {
namespace {

/// Ten times the largest kernel that the scaling benchmark measures.
constexpr size_t kMaxOps = 200000;
/// Regions inside regions. Inductor's foreach kernels have a branch within a
/// branch for each tensor, up to their limit of 250 arguments.
constexpr unsigned kMaxNesting = 512;
/// An index must fit a `Basis`. Triton itself stops at 20 bits.
constexpr unsigned kMaxIndexBits = 28, kMaxRank = 28;

void validateType(Operation *op, Type type, Stage stage) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return;
  if (stage == Stage::Ttgir &&
      !isa_and_nonnull<OpaqueAttr>(tensor.getEncoding()))
    refuse(op, "has a tensor without a layout: expected TTGIR, not TTIR");
  if (tensor.getRank() < 1 || tensor.getRank() > kMaxRank ||
      !llvm::all_of(tensor.getShape(), llvm::isPowerOf2_64) ||
      indexBits(tensor.getShape()) > kMaxIndexBits)
    refuse(op, "has a tensor whose sizes are not powers of two within 2^" +
                   Twine(kMaxIndexBits) + " elements");
}

bool allShaped(ValueRange values, ArrayRef<int64_t> shape) {
  return llvm::all_of(values,
                      [&](Value value) { return shapeOf(value) == shape; });
}

Shape without(ArrayRef<int64_t> shape, unsigned dim) {
  Shape result(shape);
  result.erase(result.begin() + dim);
  return result;
}

bool isPairOf(ArrayRef<int64_t> pair, ArrayRef<int64_t> half) {
  return !half.empty() && !pair.empty() && pair.back() == 2 &&
         pair.drop_back() == half;
}

bool hasArithmeticArity(Operation *op) {
  Arithmetic arithmetic = arithmeticOf(op);
  if (arithmetic == Arithmetic::Other)
    return op->getNumResults() > 0;
  unsigned operands = arithmetic == Arithmetic::Select ? 3
                      : arithmetic == Arithmetic::Cast ? 1
                                                       : 2;
  return op->getNumOperands() == operands && op->getNumResults() == 1;
}

bool endsWith(Region &region, OpKind terminator) {
  return region.hasOneBlock() && !region.front().empty() &&
         kindOf(&region.front().back()) == terminator;
}

bool isWellFormed(Operation *op) {
  using enum OpKind;
  ValueRange operands = op->getOperands(), results = op->getResults();
  ArrayRef<int64_t> in, out;
  if (!operands.empty())
    in = shapeOf(operands[0]);
  if (!results.empty())
    out = shapeOf(results[0]);
  auto takes = [&](unsigned operandCount, unsigned resultCount) {
    return operands.size() == operandCount && results.size() == resultCount;
  };
  auto regions = [&](unsigned count) { return op->getNumRegions() == count; };
  bool isView = takes(1, 1) && !in.empty() && !out.empty();

  switch (kindOf(op)) {
  case Constant: {
    auto typed = dyn_cast_or_null<ElementsAttr>(attributeOf(op, "value"));
    return takes(0, 1) &&
           (!typed || (!out.empty() && typed.getElementType() ==
                                           getElementTypeOrSelf(results[0])));
  }
  case MakeRange:
    return takes(0, 1) && out.size() == 1;
  case Splat:
    return takes(1, 1) && in.empty() && !out.empty();
  case Unsplat:
    return takes(1, 1) && !in.empty() && out.empty();
  case Elementwise:
    return hasArithmeticArity(op) && allShaped(results, out) &&
           llvm::all_of(operands, [&](Value operand) {
             return !isTensor(operand) || shapeOf(operand) == out;
           });
  case ExpandDims:
    return isView && axisOf(op) < out.size() && out[axisOf(op)] == 1 &&
           ArrayRef(without(out, axisOf(op))) == in;
  case Broadcast:
    return isView && llvm::equal(in, out, [](int64_t from, int64_t to) {
             return from == to || from == 1;
           });
  case Reshape:
    return isView && indexBits(in) == indexBits(out);
  case Trans: {
    Dims order = transposeOrderOf(op);
    bool matches =
        isView && order.size() == in.size() && out.size() == in.size();
    for (unsigned dim = 0; matches && dim < in.size(); ++dim)
      matches = llvm::is_contained(order, dim) && order[dim] < in.size() &&
                out[dim] == in[order[dim]];
    return matches;
  }
  case Join:
    return takes(2, 1) && allShaped(operands, in) && isPairOf(out, in);
  case Split:
    return takes(1, 2) && allShaped(results, out) && isPairOf(in, out);
  case Cat:
    return takes(2, 1) && allShaped(operands, in) && !in.empty() &&
           indexBits(out) == indexBits(in) + 1;
  case Convert:
    return isView && in == out;
  case Reduce:
  case Scan:
    return !operands.empty() && operands.size() == results.size() &&
           regions(1) && axisOf(op) < in.size() && allShaped(operands, in) &&
           allShaped(results,
                     kindOf(op) == Scan ? Shape(in) : without(in, axisOf(op)));
  case Gather:
    return takes(2, 1) && axisOf(op) < in.size() && in.size() == out.size() &&
           shapeOf(operands[1]) == out;
  case Histogram:
    return results.size() == 1 && !in.empty() && !out.empty() &&
           allShaped(operands, in);
  case Upcast: {
    if (!takes(1, 1) && !takes(2, 1))
      return false;
    Shape widened(in);
    if (unpacksPairs(op)) {
      if (axisOf(op) >= in.size())
        return false;
      widened[axisOf(op)] *= 2;
    }
    return !in.empty() && ArrayRef(widened) == out;
  }
  case Dot:
    return operands.size() >= 3 && results.size() == 1;
  case Load:
  case Store:
  case Atomic:
    return operands.size() > (kindOf(op) == Store) &&
           holdsPointers(operands[0].getType()) &&
           results.size() == (kindOf(op) != Store) && allShaped(operands, in) &&
           allShaped(results, in);
  case LocalLoad:
    return !operands.empty() && results.size() == 1 && !out.empty() &&
           llvm::none_of(operands, isTensor);
  case LocalWrite:
  case Assert:
    return llvm::none_of(results, isTensor) &&
           (operands.empty() || llvm::none_of(operands.drop_front(), isTensor));
  case Barrier:
    return takes(0, 0);
  case For:
    return regions(1) && endsWith(op->getRegion(0), Yield) &&
           operands.size() == results.size() + 3 &&
           allShaped(operands.take_front(3), {}) &&
           op->getRegion(0).getNumArguments() == results.size() + 1 &&
           !isTensor(op->getRegion(0).getArgument(0)) &&
           op->getRegion(0).front().back().getNumOperands() == results.size();
  case If:
    return regions(2) && operands.size() == 1 &&
           llvm::all_of(op->getRegions(), [&](Region &region) {
             if (region.empty())
               return results.empty();
             return endsWith(region, Yield) && !region.getNumArguments() &&
                    region.front().back().getNumOperands() == results.size();
           });
  case While: {
    if (!regions(2) || !endsWith(op->getRegion(0), Condition) ||
        !endsWith(op->getRegion(1), Yield))
      return false;
    Block &before = op->getRegion(0).front(), &after = op->getRegion(1).front();
    return before.getNumArguments() == operands.size() &&
           after.back().getNumOperands() == operands.size() &&
           after.getNumArguments() == results.size() &&
           before.back().getNumOperands() == results.size() + 1;
  }
  case Branch:
  case CondBranch: {
    bool conditional = kindOf(op) == CondBranch;
    size_t passed = conditional;
    for (Block *successor : op->getSuccessors())
      passed += successor->getNumArguments();
    return op->getNumSuccessors() == 1u + conditional && takes(passed, 0);
  }
  case Func:
    return regions(1) && takes(0, 0);
  case Yield:
  case Condition:
  case Return:
    return results.empty() && op == &op->getBlock()->back();
  case Call:
  case Unknown:
    return true;
  }
  return false;
}

bool mayHaveRegions(Operation *op) {
  using enum OpKind;
  return llvm::is_contained({Unknown, Reduce, Scan, For, While, If, Func},
                            kindOf(op)) ||
         infoOf(op).cost == CostClass::Routine;
}

class Validator {
public:
  explicit Validator(Stage stage) : stage(stage) {}

  void visit(Region &region, unsigned nesting) {
    for (Block &block : region) {
      if (nesting > kMaxNesting)
        refuse(region.getParentOp(),
               "nests regions deeper than the limit of " + Twine(kMaxNesting));
      if (block.empty() && !isParallelTerminator(region.getParentOp()))
        refuse(region.getParentOp(), "has an empty block");
      for (BlockArgument argument : block.getArguments())
        validateType(region.getParentOp(), argument.getType(), stage);
      for (Operation &op : block)
        visit(&op, nesting);
    }
  }

private:
  void visit(Operation *op, unsigned nesting) {
    if (++ops > kMaxOps)
      refuse("the module has more ops than the limit of " + Twine(kMaxOps));
    for (Type type : op->getResultTypes())
      validateType(op, type, stage);
    for (Value operand : op->getOperands()) {
      validateType(op, operand.getType(), stage);
      if (!isDefinedBefore(operand, op))
        refuse(op, "uses a value before its definition");
    }
    if ((op->getNumRegions() && !mayHaveRegions(op)) || !isWellFormed(op) ||
        (op->getNumSuccessors() && op != &op->getBlock()->back()))
      refuse(op, "has operands, results or regions that do not fit it");
    for (Region &region : op->getRegions())
      visit(region, nesting + 1);
  }

  /// MLIR takes an unregistered op's only block to be a graph, where order does
  /// not matter; across blocks its answer is right.
  bool isDefinedBefore(Value value, Operation *user) {
    Block *home = value.getParentBlock();
    Operation *ancestor = home->getParent()->findAncestorOpInRegion(*user);
    if (!ancestor)
      return false;
    if (ancestor->getBlock() != home)
      return dominance.isReachableFromEntry(ancestor->getBlock()) &&
             dominance.dominates(home, ancestor->getBlock());
    Operation *definition = value.getDefiningOp();
    return !definition || definition->isBeforeInBlock(ancestor);
  }

  Stage stage;
  DominanceInfo dominance;
  size_t ops = 0;
};

} // namespace

void validate(ModuleOp module, Stage stage) {
  if (module->getNumRegions() != 1 || !module->getRegion(0).hasOneBlock() ||
      module.getBody()->empty())
    refuse("the module is empty");
  Validator(stage).visit(module->getRegion(0), 0);
  ControlFlow flow(module);
  for (const Merge &merge : flow.merges()) {
    ArrayRef<int64_t> shape = shapeOf(merge.targets.front());
    if (!allShaped(merge.targets, shape))
      refuse(merge.owner, "carries values of different shapes");
    for (OpOperand *source : merge.sources)
      if (shapeOf(source->get()) != shape)
        refuse(source->getOwner(), "passes a value of the wrong shape");
  }
}

} // namespace triton_ext
