#include "Fetch/Footprints.h"

#include "IR/Divisions.h"
#include "Loops/TiledLoop.h"

namespace triton_ext {

/// With `kIndexBits`, these keep the distance between two addresses of one
/// access below 2^62.
static constexpr unsigned kStrideBits = 37, kMaxTerms = 8;
/// Two integers of this width have a difference that cannot overflow.
static constexpr unsigned kOrderedBits = 62;

Footprints::Sum Footprints::plus(Sum a, const Sum &b) {
  a.constant = scalars.add(a.constant, b.constant);
  a.conditions.insert_range(b.conditions);
  for (const Term &term : b.terms) {
    auto like = llvm::find_if(
        a.terms, [&](const Term &any) { return any.index == term.index; });
    if (like == a.terms.end() || term.index == kUnrelated)
      a.terms.push_back(term);
    else
      like->stride = scalars.add(like->stride, term.stride);
  }
  return a;
}

Footprints::Sum Footprints::times(Sum sum, Value factor) {
  sum.constant = scalars.multiply(sum.constant, factor);
  for (Term &term : sum.terms)
    term.stride = scalars.multiply(term.stride, factor);
  return sum;
}

Footprints::Range Footprints::widen(Range range, Value reach) {
  Value zero = scalars.number(0);
  return {scalars.add(range.low, scalars.min(reach, zero)),
          scalars.add(range.high, scalars.max(reach, zero))};
}

Footprints::Range Footprints::rangeOf(Sum &sum) {
  Range range{sum.constant, sum.constant};
  for (const Term &term : sum.terms) {
    sum.conditions.insert(scalars.fits(term.stride, kStrideBits));
    Value reach = scalars.multiply(term.stride, term.last);
    if (constantOf(term.stride) >= 0)
      range.high = scalars.add(range.high, reach);
    else
      range = widen(range, reach);
  }
  return range;
}

std::optional<Footprints::Sum> Footprints::sumOf(Value value) {
  // A value that is reached again while it is taken apart depends on itself.
  if (auto [found, isNew] = sums.try_emplace(value); !isNew)
    return found->second;
  std::optional<Sum> sum = decompose(value);
  return sums[value] =
             sum && sum->terms.size() <= kMaxTerms ? sum : std::nullopt;
}

std::optional<Footprints::Sum> Footprints::exactSumOf(Value value) {
  std::optional<Sum> sum = sumOf(value);
  if (!sum)
    return std::nullopt;
  Range range = rangeOf(*sum);
  for (Value end : {range.low, range.high})
    sum->conditions.insert(
        scalars.fits(end, std::min(integerWidthOf(value), kOrderedBits)));
  return sum;
}

std::optional<Footprints::Sum> Footprints::decompose(Value value) {
  if (!isTensor(value) || constantOf(value))
    if (Value known = scalars.read(value))
      return Sum{known};
  if (value == loop.getInductionVar())
    return Sum{scalars.read(loop.getLowerBound()),
               {{kIteration, scalars.read(loop.getStep()), lastIteration}}};
  if (ForOp::owning(value) == loop)
    return ofCarried(cast<BlockArgument>(value));

  Operation *op = value.getDefiningOp();
  switch (kindOf(op)) {
  case OpKind::MakeRange: {
    Sum sum{scalars.number(rangeStartOf(op))};
    if (int64_t last = shapeOf(value)[0] - 1)
      sum.terms.push_back({0, scalars.number(1), scalars.number(last)});
    return sum;
  }
  case OpKind::Splat:
  case OpKind::Broadcast:
  case OpKind::Convert:
    return sumOf(op->getOperand(0));
  case OpKind::ExpandDims: {
    std::optional<Sum> sum = sumOf(op->getOperand(0));
    if (sum)
      for (Term &term : sum->terms)
        term.index += term.index >= int(axisOf(op));
    return sum;
  }
  case OpKind::Elementwise:
    return ofArithmetic(op);
  default:
    return std::nullopt;
  }
}

std::optional<Footprints::Sum> Footprints::incrementOf(BinaryOp op) {
  Arithmetic arithmetic = arithmeticOf(op);
  if (!llvm::is_contained(
          {Arithmetic::Add, Arithmetic::Sub, Arithmetic::AddPointer},
          arithmetic))
    return std::nullopt;
  bool isPointer = arithmetic == Arithmetic::AddPointer;
  std::optional<Sum> sum = isPointer && integerWidthOf(op.getRhs()) < 64
                               ? exactSumOf(op.getRhs())
                               : sumOf(op.getRhs());
  int64_t factor = isPointer ? int64_t(pointeeBytes(op.getLhs().getType()))
                   : arithmetic == Arithmetic::Sub ? -1
                                                   : 1;
  return sum ? times(*sum, scalars.number(factor)) : sum;
}

std::optional<Footprints::Sum> Footprints::ofArithmetic(Operation *op) {
  switch (arithmeticOf(op)) {
    using enum Arithmetic;
  case Add:
  case Sub:
  case AddPointer: {
    auto a = sumOf(op->getOperand(0)), b = incrementOf(cast<BinaryOp>(op));
    return a && b ? std::optional(plus(*a, *b)) : std::nullopt;
  }
  case Mul: {
    auto a = sumOf(op->getOperand(0)), b = sumOf(op->getOperand(1));
    if (!a || !b || (!a->terms.empty() && !b->terms.empty()))
      return std::nullopt;
    if (a->terms.empty())
      std::swap(a, b);
    a->conditions.insert_range(b->conditions);
    return times(*a, b->constant);
  }
  case ShiftLeft: {
    std::optional<Sum> sum = sumOf(op->getOperand(0));
    uint64_t bits = constantOf(op->getOperand(1)).value_or(-1);
    if (!sum || bits >= integerWidthOf(op->getResult(0)))
      return std::nullopt;
    return times(*sum, scalars.number(uint64_t(1) << bits));
  }
  case Cast: {
    if (!isSignExtension(op) && !isZeroExtension(op))
      return sumOf(op->getOperand(0));
    std::optional<Sum> sum = exactSumOf(op->getOperand(0));
    if (sum && isZeroExtension(op)) {
      Value low = rangeOf(*sum).low;
      sum->conditions.insert(scalars.isAtMost(scalars.number(0), low));
    }
    return sum;
  }
  case Div:
  case Rem:
  case Min:
  case Max:
    return ofBounded(op);
  default:
    return std::nullopt;
  }
}

// The result is an index of its own, of which only the range is known.
std::optional<Footprints::Sum> Footprints::ofBounded(Operation *op) {
  auto a = exactSumOf(op->getOperand(0)), b = exactSumOf(op->getOperand(1));
  if (!a || !b)
    return std::nullopt;
  Range x = rangeOf(*a), y = rangeOf(*b), range;
  Conditions conditions = a->conditions;
  conditions.insert_range(b->conditions);
  Value zero = scalars.number(0), one = scalars.number(1);
  Arithmetic arithmetic = arithmeticOf(op);
  bool divides = isDivision(op);
  if (divides || isUnsigned(op))
    conditions.insert_range(
        std::array{scalars.isAtMost(zero, x.low),
                   scalars.isAtMost(divides ? one : zero, y.low)});
  if (arithmetic == Arithmetic::Div) {
    conditions.insert_range(
        std::array{scalars.fits(x.high, 32), scalars.fits(y.high, 32)});
    range = {scalars.divide(x.low, y.high), scalars.divide(x.high, y.low)};
  } else if (arithmetic == Arithmetic::Rem) {
    range = {zero, scalars.min(x.high, scalars.subtract(y.high, one))};
  } else {
    auto pick = arithmetic == Arithmetic::Min ? &Scalars::min : &Scalars::max;
    range = {(scalars.*pick)(x.low, y.low), (scalars.*pick)(x.high, y.high)};
  }
  Value last = scalars.subtract(range.high, range.low);
  conditions.insert(scalars.fits(last, kIndexBits + 1));
  return Sum{range.low, {{kUnrelated, one, last}}, conditions};
}

std::optional<Footprints::Sum> Footprints::ofCarried(BlockArgument carried) {
  auto [initial, yielded] = sourcesOf(carried);
  std::optional<Sum> first = sumOf(initial->get());
  Sum step{scalars.number(0)};
  for (Value next = yielded->get(); next != carried;) {
    auto update = next.getDefiningOp<BinaryOp>();
    std::optional<Sum> increment = update ? incrementOf(update) : std::nullopt;
    if (!increment || !increment->terms.empty())
      return std::nullopt;
    step = plus(step, *increment);
    next = update.getLhs();
  }
  step.terms = {{kIteration, step.constant, lastIteration}};
  step.constant = scalars.number(0);
  return first ? plus(*first, step) : first;
}

/// Shortens each axis that `mask` bounds, as in `column < width`. For each of
/// the mask's dimensions, `axes` has that of the address.
void Footprints::narrow(Sum &address, Value mask, Dims axes) {
  Operation *op = mask.getDefiningOp();
  if (kindOf(op) == OpKind::ExpandDims)
    axes.erase(axes.begin() + axisOf(op));
  if ((op && isConjunction(op)) ||
      llvm::is_contained(
          {OpKind::ExpandDims, OpKind::Broadcast, OpKind::Convert}, kindOf(op)))
    for (Value operand : op->getOperands())
      narrow(address, operand, axes);
  if (arithmeticOf(op) != Arithmetic::Compare || isUnsigned(op) ||
      comparisonOf(op) < Comparison::Lt)
    return;
  bool isMirrored = comparisonOf(op) >= Comparison::Gt,
       isStrict = llvm::is_contained({Comparison::Lt, Comparison::Gt},
                                     comparisonOf(op));
  auto index = exactSumOf(op->getOperand(isMirrored)),
       limit = exactSumOf(op->getOperand(!isMirrored));
  if (!index || !limit || !limit->terms.empty() || index->terms.size() != 1 ||
      index->terms[0].index < 0 || constantOf(index->terms[0].stride) != 1)
    return;
  Value last = scalars.subtract(
      limit->constant, scalars.add(index->constant, scalars.number(isStrict)));
  for (Term &term : address.terms)
    if (term.index == int(axes[index->terms[0].index])) {
      term.last = scalars.max(scalars.min(term.last, last), scalars.number(0));
      address.conditions.insert_range(index->conditions);
      address.conditions.insert_range(limit->conditions);
    }
}

const std::optional<Footprints::Footprint> &
Footprints::footprintOf(const LoopAccess &access) {
  auto [entry, isNew] = footprints.try_emplace(access.op);
  if (!isNew)
    return entry->second;
  std::optional<Sum> address =
      sumOf(access.base ? access.base : access.address);
  if (address && access.base) {
    std::optional<Sum> offsets = exactSumOf(access.address);
    address = offsets
                  ? plus(*address,
                         times(*offsets, scalars.number(access.elementBytes)))
                  : offsets;
  }
  if (!address)
    return entry->second;
  if (access.mask)
    narrow(
        *address, access.mask,
        llvm::to_vector<4>(llvm::seq<unsigned>(shapeOf(access.mask).size())));

  Value stride = scalars.number(0);
  llvm::erase_if(address->terms, [&](const Term &term) {
    if (term.index == kIteration)
      stride = term.stride;
    return term.index == kIteration;
  });
  Range first = rangeOf(*address);
  first.high = scalars.add(first.high, scalars.number(access.elementBytes - 1));
  Range whole = widen(first, scalars.multiply(stride, lastIteration));
  // The ends would be out of order if the range wrapped.
  address->conditions.insert_range(
      std::array{scalars.fits(stride, kStrideBits),
                 scalars.isAtMost(whole.low, whole.high)});
  return entry->second = {first, whole, stride, address->conditions};
}

Value Footprints::areApart(Range a, Range b) {
  return scalars.either(scalars.isLess(a.high, b.low),
                        scalars.isLess(b.high, a.low));
}

Value Footprints::areApart(const Footprint &a, const Footprint &b) {
  required.insert_range(a.conditions);
  required.insert_range(b.conditions);
  return areApart(a.whole, b.whole);
}

void Footprints::requireApart(const LoopAccess &a, const LoopAccess &b) {
  required.insert(a.address == b.address && a.base == b.base
                      ? scalars.truth(false)
                      : areApart(*footprintOf(a), *footprintOf(b)));
}

void Footprints::requireApartFromLater(const LoopAccess &write,
                                       const LoopAccess &access) {
  const Footprint &written = *footprintOf(write), &later = *footprintOf(access);
  if (access.op == write.op && constantOf(later.stride) == 0) {
    required.insert(scalars.truth(false));
    return;
  }
  Value apart = areApart(written, later);
  // A kernel that works in place moves both along at the same pace.
  if (write.elementBytes == access.elementBytes &&
      shapeOf(write.address) == shapeOf(access.address)) {
    Operation *outer = loop.getBody()->findAncestorOpInBlock(*write.op);
    bool comesFirst =
        access.op == write.op || access.op->isBeforeInBlock(outer);
    Value near = comesFirst ? later.stride : scalars.number(0),
          far = scalars.multiply(later.stride, lastIteration);
    Range ahead{scalars.add(later.first.low, scalars.min(near, far)),
                scalars.add(later.first.high, scalars.max(near, far))};
    apart = scalars.either(
        apart, scalars.both(scalars.isEqual(written.stride, later.stride),
                            areApart(written.first, ahead)));
  }
  required.insert(apart);
}

Value Footprints::allHold() {
  Value all = scalars.truth(true);
  for (Value condition : required)
    all = scalars.both(all, condition);
  return all;
}

} // namespace triton_ext
