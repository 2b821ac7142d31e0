#include "Analysis/AxisInfo.h"

#include "Target/GlobalMemory.h"

namespace triton_ext {

/// The divisibility of zero. Products of two still fit 64 bits.
static constexpr int64_t kMaxDivisibility = 1 << 30;

static int64_t divisorOf(int64_t value) {
  uint64_t lowest = uint64_t(value) & -uint64_t(value);
  return value ? std::min<uint64_t>(lowest, kMaxDivisibility)
               : kMaxDivisibility;
}

static int64_t product(int64_t a, int64_t b) {
  return std::min(a * b, kMaxDivisibility);
}

/// Divides every value, and not only the first of each run.
static int64_t everyDivisor(const Axis &axis) {
  return axis.contiguity > 1 ? 1 : axis.divisibility;
}

static Axis meet(const Axis &a, const Axis &b) {
  Axis result{std::min(a.contiguity, b.contiguity),
              std::min(a.divisibility, b.divisibility),
              std::min(a.constancy, b.constancy)};
  if (a.contiguity != b.contiguity)
    result.divisibility = std::min(result.divisibility, result.contiguity);
  return result;
}

/// A run that is cut short starts at any multiple of its new length.
static void shorten(Axis &axis, int64_t contiguity, int64_t scale) {
  if (contiguity >= axis.contiguity)
    return;
  axis.contiguity = contiguity;
  axis.divisibility = std::min(axis.divisibility, contiguity * scale);
}

static Axis sum(const Axis &a, const Axis &b, int64_t scale, bool commutes) {
  Axis result{std::max(a.contiguity, b.contiguity),
              std::min(a.divisibility, product(b.divisibility, scale)),
              std::min(a.constancy, b.constancy)};
  shorten(result,
          std::max(std::min(a.contiguity, b.constancy),
                   commutes ? std::min(a.constancy, b.contiguity) : 1),
          scale);
  return result;
}

/// What divides every element. Along an axis with a contiguity of one, the
/// divisibility holds for all elements.
static int64_t commonDivisor(const AxisInfo::Axes &axes) {
  int64_t divisor = 1;
  for (const Axis &axis : axes)
    divisor = std::max(divisor, everyDivisor(axis));
  return divisor;
}

/// The length of the contiguous runs of `counting` that cross no multiple of
/// the uniform `step`.
static int64_t uncutRun(const Axis &counting, const Axis &step) {
  return std::min({counting.contiguity, counting.divisibility,
                   step.divisibility, step.constancy});
}

int64_t unitOf(Value value) {
  return holdsPointers(value.getType()) ? pointeeBytes(value.getType()) : 1;
}

AxisInfo::AxisInfo(ModuleOp module, const ControlFlow &flow, Corrector correct)
    : flow(flow), host(Session::of(module.getContext()).host) {
  solve(module, correct);
}

AxisInfo::AxisInfo(ModuleOp module, const ControlFlow &flow, const Signs &signs,
                   Corrector correct)
    : flow(flow), signs(&signs), host(Session::of(module.getContext()).host) {
  solve(module, correct);
}

void AxisInfo::solve(ModuleOp module, Corrector correct) {
  std::vector<Operation *> ops = opsInOrder(module);
  // A merge only loses facts, so this ends.
  for (bool changed = true; std::exchange(changed, false);) {
    for (Operation *op : ops) {
      for (Region &region : op->getRegions())
        for (Block &block : region)
          for (BlockArgument argument : block.getArguments())
            changed |= update(argument, nullptr, correct);
      for (Value result : op->getResults())
        changed |= update(result, op, correct);
      // A region's results are known once its terminator's operands are.
      if (op == &op->getBlock()->back())
        for (Value result : op->getParentOp()->getResults())
          if (flow.mergeOf(result))
            changed |= update(result, op->getParentOp(), correct);
    }
    changed &= !flow.merges().empty();
  }
}

bool AxisInfo::update(Value value, Operation *op, Corrector correct) {
  Axes axes = compute(value, op);
  const Merge *merge = flow.mergeOf(value);
  // The launcher checks the hints on a kernel's arguments.
  if (op ? !signs && !op->getDiscardableAttrDictionary().empty()
         : !signs || !merge)
    for (auto [name, field] : kAxisHints)
      for (auto [axis, hint] : llvm::zip(axes, hintOf(value, name)))
        axis.*field = divisorOf(hint);
  for (auto [axis, size] : llvm::zip(axes, shapeOf(value))) {
    axis.contiguity = std::min(axis.contiguity, size);
    axis.constancy = std::min(axis.constancy, size);
  }
  if (correct)
    correct(*this, value, axes);
  int64_t divisor = commonDivisor(axes);
  for (Axis &axis : axes)
    axis.divisibility = std::max(axis.divisibility, divisor);
  if (merge &&
      llvm::any_of(merge->sourceValues(),
                   [&](Value source) { return facts.contains(source); }) &&
      !reached.insert(value).second)
    for (auto [axis, old] : llvm::zip(axes, facts.at(value)))
      axis = meet(axis, old);
  Axes &known = facts[value];
  return std::exchange(known, axes) != axes;
}

AxisInfo::Axes AxisInfo::merged(Value value, const Merge &merge) const {
  Axes axes;
  for (OpOperand *source : merge.sources) {
    auto known = facts.find(source->get());
    if (known == facts.end())
      continue;
    if (axes.empty())
      axes = known->second;
    for (auto [axis, other] : llvm::zip(axes, known->second))
      axis = meet(axis, other);
  }
  axes.resize(std::max<size_t>(shapeOf(value).size(), 1));
  return axes;
}

/// A scalar operand counts as a splat of `size` elements.
Axis AxisInfo::along(Value value, unsigned dim, int64_t size) const {
  auto known = facts.find(value);
  if (known == facts.end())
    return {};
  if (!isTensor(value))
    return {1, known->second[0].divisibility, size};
  return known->second[dim];
}

/// Of a division or a remainder.
Axis AxisInfo::quotient(Operation *op, Axis a, Axis b, int64_t size) const {
  Axis result{1, 1, std::min(a.constancy, b.constancy)};
  // Triton finds runs only if the dividend is contiguous, and the divisor
  // constant, along the whole axis.
  bool hasRuns = signs ? signs->ofDividend(op) == Sign::NonNegative
                       : std::min(a.contiguity, b.constancy) == size;
  int64_t run = hasRuns ? uncutRun(a, b) : 1;
  if (arithmeticOf(op) == Arithmetic::Rem) {
    result.contiguity = signs ? a.contiguity : run;
    result.divisibility = std::min(a.divisibility, everyDivisor(b));
    shorten(result, run, 1);
    return result;
  }
  result.constancy = std::max(result.constancy, run);
  int64_t divisor = constantOf(cast<BinaryOp>(op).getRhs()).value_or(0);
  if (divisor == divisorOf(divisor) || divisor == -divisorOf(divisor))
    result.divisibility =
        std::max<int64_t>(everyDivisor(a) / divisorOf(divisor), 1);
  return result;
}

Axis AxisInfo::elementwise(Operation *op, unsigned dim, int64_t size) const {
  Axis result{1, 1, size};
  // Triton ignores the value of a load's masked elements.
  bool forgetsFill = !signs && isa<LoadOp>(op);
  for (Value operand :
       op->getOperands().take_front(forgetsFill ? 2 : op->getNumOperands()))
    result.constancy =
        std::min(result.constancy, along(operand, dim, size).constancy);
  Arithmetic arithmetic = arithmeticOf(op);
  if (arithmetic == Arithmetic::Other)
    return result;
  Axis a = along(op->getOperand(0), dim, size);
  Value value = op->getResult(0);
  if (arithmetic == Arithmetic::Cast) {
    // A contiguous run does not survive a change of the pointee's size, and
    // must not cross the new sign bit.
    if (signs && unitOf(value) != unitOf(op->getOperand(0)))
      shorten(a, 1, 1);
    if (unsigned width = integerWidthOf(value); signs && width && width < 32)
      shorten(a, int64_t(1) << (width - 1), 1);
    return a;
  }
  Axis b = along(op->getOperand(1), dim, size);
  std::optional<int64_t> rightConstant = constantOf(op->getOperand(1));

  int64_t shift = std::clamp<int64_t>(rightConstant.value_or(0), 0, 30);

  switch (arithmetic) {
  case Arithmetic::Add:
  case Arithmetic::Sub:
  case Arithmetic::AddPointer:
    result = sum(a, b, unitOf(value), arithmetic != Arithmetic::Sub);
    if (!signs && host < k3_7)
      result.divisibility =
          std::min(a.divisibility, product(b.divisibility, unitOf(value)));
    else if (a.contiguity > 1 && b.contiguity > 1 && unitOf(value) == 1)
      // Two runs cancel, or add up to steps of two.
      result.divisibility = std::min(
          {a.divisibility, b.divisibility,
           arithmetic == Arithmetic::Sub && a.contiguity == b.contiguity
               ? kMaxDivisibility
               : 2});
    break;
  case Arithmetic::Mul:
    if (rightConstant == 1)
      return a;
    result.divisibility = product(everyDivisor(a), everyDivisor(b));
    break;
  case Arithmetic::ShiftLeft:
    result.divisibility = product(
        signs || shift ? everyDivisor(a) : a.divisibility, int64_t(1) << shift);
    break;
  case Arithmetic::ShiftRight:
    if (rightConstant == shift)
      result.divisibility = std::max<int64_t>(everyDivisor(a) >> shift, 1);
    // A shift rounds down whatever the sign. Triton does not see these runs.
    if (signs)
      result.constancy = std::max(
          result.constancy, uncutRun(a, {1, int64_t(1) << shift, b.constancy}));
    break;
  case Arithmetic::Div:
  case Arithmetic::Rem:
    return quotient(op, a, b, size);
  case Arithmetic::Compare: {
    Comparison comparison = comparisonOf(op);
    if (comparison == Comparison::Lt || comparison == Comparison::Ge)
      result.constancy = std::max(result.constancy, uncutRun(a, b));
    else if (comparison == Comparison::Gt || comparison == Comparison::Le)
      result.constancy = std::max(result.constancy, uncutRun(b, a));
    break;
  }
  case Arithmetic::Select:
    result = meet(b, along(op->getOperand(2), dim, size));
    if (signs || host >= k3_8)
      shorten(result, a.constancy, 1);
    result.contiguity = std::min(result.contiguity, a.constancy);
    result.constancy = std::min(result.constancy, a.constancy);
    break;
  case Arithmetic::Min:
  case Arithmetic::Max:
    return meet(a, b);
  default:
    break;
  }
  return result;
}

AxisInfo::Axes AxisInfo::reshaped(Value source, ArrayRef<int64_t> shape) const {
  ArrayRef<int64_t> from = shapeOf(source);
  Basis varying = varyingBits(source);
  Axes axes(shape.size());
  for (auto [dim, axis] : llvm::enumerate(axes)) {
    Basis stride = strideOf(shape, dim);
    if (shape[dim] > 1)
      if (unsigned old = dimOf(from, stride); stride == strideOf(from, old)) {
        axis = of(source)[old];
        shorten(axis, shape[dim], 1);
      }
    axis.divisibility = std::max(axis.divisibility, commonDivisor(of(source)));
    axis.constancy = divisorOf(varying / stride | shape[dim]);
  }
  return axes;
}

AxisInfo::Axes AxisInfo::compute(Value value, Operation *op) const {
  if (const Merge *merge = flow.mergeOf(value))
    return merged(value, *merge);
  Shape shape(shapeOf(value));
  if (shape.empty())
    shape.push_back(1);
  Axes axes(shape.size());
  if (!op) {
    if (ForOp loop = ForOp::owning(value))
      axes[0].divisibility =
          std::min(along(loop.getLowerBound(), 0, 1).divisibility,
                   along(loop.getStep(), 0, 1).divisibility);
    return axes;
  }

  OpKind kind = kindOf(op);
  Value source = op->getNumOperands() ? op->getOperand(0) : Value();
  if (source && !facts.contains(source))
    return axes;
  if (kind == OpKind::Reshape && !(signs && mayReorder(op)))
    return reshaped(source, shape);
  for (auto [dim, axis] : llvm::enumerate(axes)) {
    int64_t size = shape[dim];
    switch (kind) {
    case OpKind::Constant:
      axis = {1, divisorOf(constantOf(value).value_or(1)), size};
      break;
    case OpKind::MakeRange:
      axis = {size, divisorOf(rangeStartOf(op)), 1};
      break;
    case OpKind::Splat:
    case OpKind::Convert:
      axis = along(source, dim, size);
      break;
    case OpKind::Elementwise:
    case OpKind::Load:
      axis = elementwise(op, dim, size);
      break;
    case OpKind::ExpandDims:
      if (dim == axisOf(op))
        axis.divisibility = commonDivisor(of(source));
      else
        axis = along(source, dim - (dim > axisOf(op)), size);
      break;
    case OpKind::Broadcast:
      axis = along(source, dim, size);
      if (shapeOf(source)[dim] == 1)
        axis.constancy = size;
      break;
    case OpKind::Trans:
      axis = along(source, transposeOrderOf(op)[dim], size);
      break;
    default:
      break;
    }
  }
  return axes;
}

Basis AxisInfo::varyingBits(Value value) const {
  ArrayRef<int64_t> shape = shapeOf(value);
  Basis bits = 0;
  for (auto [axis, size] : llvm::zip(of(value), shape))
    bits = bits * size + (size - axis.constancy);
  return bits;
}

unsigned AxisInfo::maxVector(Operation *access, unsigned dim) const {
  AddressOperands address = addressOperandsOf(access);
  const Axis &axis = of(address.tensor)[dim];
  int64_t bytes = address.elementBytes;
  int64_t alignment = axis.divisibility * address.unitBytes;
  if (address.base)
    alignment = std::min(alignment, of(address.base)[0].divisibility);
  int64_t vector =
      std::min({axis.contiguity, alignment / bytes, kVectorBytes / bytes});
  if (address.mask)
    vector = std::min(vector, of(address.mask)[dim].constancy);
  return std::max<int64_t>(vector, 1);
}

} // namespace triton_ext
