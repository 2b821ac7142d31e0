#include "Loops/TiledLoop.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace triton_ext {
namespace {

/// Longer rows are left alone, so that no position of a wider tile overflows.
constexpr int64_t kMaxLength = 1 << 30;
/// Bounds the searches through sums and masks, which visit a value once for
/// each path to it.
constexpr unsigned kMaxTerms = 256;

/// A sum of multiples of values. The lane is the null value.
struct Sum {
  llvm::SmallMapVector<std::pair<Value, int>, int64_t, 4> terms;
  int64_t constant = 0;

  /// Returns false if `root` has too many terms.
  bool add(Along root, int64_t sign) {
    SmallVector<std::pair<Along, int64_t>> pending = {{root, sign}};
    for (unsigned count = 0; !pending.empty(); ++count) {
      auto [tile, factor] = pending.pop_back_val();
      Operation *op = tile.value.getDefiningOp();
      Arithmetic arithmetic = arithmeticOf(op);
      std::optional<int64_t> number = constantOf(tile.value);
      if (count == kMaxTerms || std::abs(double(number.value_or(0))) > 0x1p50)
        return false;
      if (number) {
        constant += factor * *number;
      } else if (kindOf(op) == OpKind::MakeRange && tile.dim != Along::kNone) {
        terms[{Value(), 0}] += factor;
        constant += factor * rangeStartOf(op);
      } else if (op && (repeatsElements(op) || isSignExtension(op))) {
        pending.emplace_back(tile.operand(op->getOperand(0)), factor);
      } else if (arithmetic == Arithmetic::Add ||
                 arithmetic == Arithmetic::Sub) {
        pending.emplace_back(tile.operand(op->getOperand(0)), factor);
        pending.emplace_back(tile.operand(op->getOperand(1)),
                             arithmetic == Arithmetic::Add ? factor : -factor);
      } else {
        terms[tile.key()] += factor;
      }
    }
    return true;
  }

  void subtractPosition(ForOp loop) {
    --terms[{Value(), 0}];
    --terms[{loop.getInductionVar(), Along::kNone}];
    terms.remove_if([](auto &term) { return !term.second; });
  }
};

} // namespace

Value stripRepeats(Value value) {
  while (repeatsElements(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

bool isConjunction(Operation *op) {
  return arithmeticOf(op) == Arithmetic::And &&
         integerWidthOf(op->getResult(0)) == 1;
}

Along Along::operand(Value operand) const {
  Operation *op = value.getDefiningOp();
  if (dim == kNone || !isTensor(operand))
    return {operand, kNone};
  return {operand,
          dim - (kindOf(op) == OpKind::ExpandDims && int(axisOf(op)) < dim)};
}

std::optional<TiledLoop> TiledLoop::match(ForOp loop) {
  int64_t step = constantOf(loop.getStep()).value_or(0);
  if (step < 2 || step > kMaxLength || !llvm::isPowerOf2_64(step) ||
      integerWidthOf(loop.getStep()) < 32 || attributeOf(loop, "unsignedCmp"))
    return std::nullopt;
  TiledLoop tiled(loop, step);
  std::optional<int64_t> lower = constantOf(loop.getLowerBound()),
                         upper = constantOf(loop.getUpperBound());
  if (lower && upper) {
    if (*lower < 0 || *upper <= *lower || *upper > kMaxLength)
      return std::nullopt;
    tiled.length = *upper - *lower;
  }
  return tiled;
}

std::optional<TiledLoop::Drift> TiledLoop::driftOf(Along tile) {
  if (auto found = drifts.find(tile.key()); found != drifts.end())
    return found->second;
  std::optional<Drift> drift = computeDrift(tile);
  return drifts[tile.key()] = drift;
}

std::optional<TiledLoop::Drift> TiledLoop::computeDrift(Along tile) {
  Operation *op = tile.value.getDefiningOp();
  OpKind kind = kindOf(op);
  if (tile.value == loop.getInductionVar())
    return Drift{1, {}, true};
  if (tile.dim == Along::kNone && !contains(tile.value))
    return Drift();
  if (tile.dim != Along::kNone && shapeOf(tile.value)[tile.dim] != width)
    return std::nullopt;
  if (kind == OpKind::MakeRange && tile.dim != Along::kNone)
    return Drift{-1, {}, true};
  bool isOwnLoad = kind == OpKind::Load && op->getParentOp() == loop;
  if (!isOwnLoad && !repeatsElements(op) &&
      !llvm::is_contained(
          {OpKind::Constant, OpKind::MakeRange, OpKind::Elementwise}, kind))
    return std::nullopt;
  if (op->getNumRegions() || op->getNumResults() != 1)
    return std::nullopt;

  SmallVector<Drift, 3> operands;
  for (Value operand : op->getOperands()) {
    std::optional<Drift> drift = driftOf(tile.operand(operand));
    if (!drift)
      return std::nullopt;
    operands.push_back(*drift);
  }
  if (llvm::any_of(operands, std::mem_fn(&Drift::steps)))
    return driftOfArithmetic(tile, operands);
  // What a load gives may change from one iteration to the next.
  return Drift{
      0, {}, isOwnLoad || llvm::any_of(operands, std::mem_fn(&Drift::varies))};
}

std::optional<TiledLoop::Drift>
TiledLoop::driftOfArithmetic(Along tile, ArrayRef<Drift> operands) {
  Operation *op = tile.value.getDefiningOp();
  constexpr int64_t kSmallStride = 1 << 10;
  if (isSignExtension(op) || arithmeticOf(op) == Arithmetic::AddPointer) {
    Drift narrow = operands.back();
    scalesLanes |= narrow.steps &&
                   integerWidthOf(op->getOperands().back()) < 64 &&
                   (narrow.stride || std::abs(narrow.steps) > kSmallStride);
  }
  if (repeatsElements(op) || isSignExtension(op))
    return operands.front();
  if (operands.size() != 2)
    return std::nullopt;
  Drift a = operands[0], b = operands[1];
  bool shareStride = !a.steps || !b.steps || a.stride == b.stride;
  Value stride = a.steps ? a.stride : b.stride;
  switch (arithmeticOf(op)) {
  case Arithmetic::Add:
  case Arithmetic::AddPointer:
  case Arithmetic::Sub: {
    int64_t steps = arithmeticOf(op) == Arithmetic::Sub ? a.steps - b.steps
                                                        : a.steps + b.steps;
    if (!shareStride || std::abs(steps) > kMaxLength)
      return std::nullopt;
    return Drift{steps, steps ? stride : Value(), true};
  }
  case Arithmetic::Compare:
    if (!shareStride || a.steps != b.steps || isUnsigned(op))
      return std::nullopt;
    return Drift{0, {}, true};
  case Arithmetic::Mul: {
    Value factor = stripRepeats(op->getOperand(a.steps ? 1 : 0));
    if (Operation *widening = factor.getDefiningOp();
        widening && isSignExtension(widening))
      factor = stripRepeats(widening->getOperand(0));
    Drift moving = a.steps ? a : b;
    if (std::optional<int64_t> number = constantOf(factor);
        number && std::abs(double(*number) * moving.steps) <= kMaxLength)
      return Drift{moving.steps * *number, moving.stride, true};
    if (stride || isTensor(factor) || (a.steps ? b : a).varies)
      return std::nullopt;
    return Drift{moving.steps, factor, true};
  }
  default:
    return std::nullopt;
  }
}

bool TiledLoop::followsPosition(Along tile) {
  std::optional<Drift> drift = driftOf(tile);
  return drift && !drift->steps;
}

bool TiledLoop::isInvariant(Along tile) {
  std::optional<Drift> drift = driftOf(tile);
  return drift && !drift->varies;
}

bool TiledLoop::countsPositions(Along tile) {
  Sum sum;
  if (!sum.add(tile, 1))
    return false;
  sum.subtractPosition(loop);
  return llvm::all_of(sum.terms, [&](auto &term) {
    auto [value, dim] = term.first;
    return value && isInvariant({value, dim});
  });
}

std::optional<int> TiledLoop::axisOfAccess(AccessOp access) {
  for (auto [dim, size] : llvm::enumerate(access.getShape())) {
    auto follows = [&, dim = dim](Value operand) {
      return followsPosition({operand, int(dim)});
    };
    if (size == width && llvm::all_of(access->getOperands(), follows) &&
        !isInvariant({access.getPtr(), int(dim)}))
      return dim;
  }
  return std::nullopt;
}

bool TiledLoop::isBoundMask(Along mask) {
  auto compare = BinaryOp::match(mask.value, Arithmetic::Compare);
  if (!compare || isUnsigned(compare))
    return false;
  Comparison how = comparisonOf(compare);
  int64_t sign = how == Comparison::Lt ? 1 : how == Comparison::Gt ? -1 : 0;
  Sum sum;
  if (!sign || !sum.add(mask.operand(compare.getLhs()), sign) ||
      !sum.add(mask.operand(compare.getRhs()), -sign) ||
      !sum.add({loop.getUpperBound(), Along::kNone}, 1))
    return false;
  sum.subtractPosition(loop);
  return sum.terms.empty() && !sum.constant;
}

bool TiledLoop::isBoundMaskAlongAnyDim(Value mask) {
  return llvm::any_of(llvm::enumerate(shapeOf(mask)), [&](auto size) {
    Along along(mask, size.index());
    return size.value() == width && isBoundMask(along) &&
           followsPosition(along);
  });
}

bool TiledLoop::isFirstIterationTest(Value value) const {
  auto compare = BinaryOp::match(stripRepeats(value), Arithmetic::Compare);
  ForOp own = loop;
  if (!compare || comparisonOf(compare) != Comparison::Eq ||
      compare.getLhs() != own.getInductionVar())
    return false;
  std::optional<int64_t> lower = constantOf(own.getLowerBound());
  return compare.getRhs() == own.getLowerBound() ||
         (lower && lower == constantOf(compare.getRhs()));
}

MaskKind TiledLoop::kindOfConjunct(Along mask) {
  return isBoundMask(mask)   ? MaskKind::Bound
         : isInvariant(mask) ? MaskKind::Row
                             : MaskKind::Other;
}

void TiledLoop::forEachConjunct(Along mask,
                                function_ref<void(MaskKind)> visit) {
  SetVector<std::pair<Value, int>> found;
  found.insert(mask.key());
  for (size_t i = 0; i < found.size(); ++i) {
    Along part(found[i].first, found[i].second);
    Operation *op = part.value.getDefiningOp();
    if (repeatsElements(op) || isConjunction(op))
      for (Value operand : op->getOperands())
        found.insert(part.operand(operand).key());
    else if (constantOf(part.value) != 1)
      visit(kindOfConjunct(part));
  }
}

bool TiledLoop::hasConjunct(Along mask, MaskKind kind) {
  bool has = false;
  forEachConjunct(mask, [&](MaskKind found) { has |= found == kind; });
  return has;
}

} // namespace triton_ext
