#include "Analysis/AffineForms.h"

#include "llvm/ADT/Sequence.h"

#include <numeric>

namespace triton_ext {
namespace {

/// The divisor of zero. Products of two still fit 64 bits.
constexpr int64_t kMaxDivisor = 1 << 30;
/// Bounds the recursion, and the terms of one form.
constexpr unsigned kMaxDepth = 48;

int64_t lowestBit(int64_t number) {
  return llvm::MinAlign(number, kMaxDivisor);
}

unsigned widthOf(Value value) {
  unsigned width = integerWidthOf(value);
  return width && width < 64 ? width : 64;
}

/// No digit may reach the sign bit.
int64_t largestUnit(unsigned width) {
  return int64_t(1) << std::min(width - 1, llvm::Log2_64(kMaxDivisor));
}

/// `sum + form * factor`, in `width` bits.
AffineForm add(AffineForm sum, const AffineForm &form, int64_t factor = 1,
               unsigned width = 64) {
  auto update = [&](int64_t &own, uint64_t other) {
    return own = llvm::SignExtend64(own + other * factor, width);
  };
  update(sum.constant, form.constant);
  for (auto [term, other] : form.factors)
    if (!update(sum.factors[term], other))
      sum.factors.erase(term);
  return sum;
}

AffineForm number(int64_t constant) { return {.constant = constant}; }

/// Whether no two terms of a form without atoms share a bit.
bool hasNoCarries(const AffineForm &low) {
  uint64_t seen = low.constant;
  return llvm::none_of(llvm::make_second_range(low.factors), [&](int64_t own) {
    return std::exchange(seen, seen | own) & own;
  });
}

/// The placement of the operand of a broadcast or a transpose.
std::vector<unsigned> placeSource(Operation *op, ArrayRef<unsigned> placement) {
  ArrayRef<int64_t> from = shapeOf(op->getOperand(0)),
                    to = shapeOf(op->getResult(0));
  Dims dims = llvm::to_vector<4>(llvm::seq<unsigned>(from.size()));
  if (kindOf(op) == OpKind::Trans)
    dims = untranspose(op, dims);
  std::vector<unsigned> source;
  for (auto [size, dim] : llvm::zip(llvm::reverse(from), llvm::reverse(dims)))
    llvm::append_range(source, placement.slice(llvm::Log2_32(strideOf(to, dim)),
                                               llvm::Log2_64(size)));
  return source;
}

} // namespace

int64_t AffineForm::factorOf(unsigned term) const {
  auto found = factors.find(term);
  return found == factors.end() ? 0 : found->second;
}

int64_t AffineForm::spanOfBits(int64_t size) const {
  SmallVector<double> strides;
  for (auto [term, factor] : factors)
    if (term < kFirstAtom)
      strides.push_back(std::abs(double(factor)));
  llvm::sort(strides);
  for (double stride : strides) {
    // Further than this, a 32-bit offset could wrap onto another.
    if (stride < size || size + stride > 2 * kMaxDivisor)
      return 0;
    size += stride;
  }
  return size;
}

Basis AffineForms::bitsOf(unsigned term) const {
  return term < AffineForm::kFirstAtom
             ? Basis(1) << term
             : atoms[term - AffineForm::kFirstAtom].bits;
}

Basis AffineForms::bitsOf(const AffineForm &form) const {
  Basis bits = 0;
  for (unsigned term : llvm::make_first_range(form.factors))
    bits |= bitsOf(term);
  return bits;
}

Basis AffineForms::nonlinearBitsOf(const AffineForm &form) const {
  return bitsOf(AffineForm{
      {form.factors.lower_bound(AffineForm::kFirstAtom), form.factors.end()}});
}

int64_t AffineForms::divisorOf(const AffineForm &form) const {
  int64_t divisor = lowestBit(form.constant);
  for (auto [term, factor] : form.factors)
    divisor = std::min(
        divisor, lowestBit(factor) *
                     (term < AffineForm::kFirstAtom
                          ? 1
                          : atoms[term - AffineForm::kFirstAtom].divisor));
  return divisor;
}

int64_t AffineForms::spacingOf(AffineForm form) const {
  std::erase_if(form.factors, [&](auto term) { return !bitsOf(term.first); });
  form.constant = 0;
  return divisorOf(form);
}

AffineForms::Digits AffineForms::digitsOf(const AffineForm &form,
                                          int64_t limit) const {
  // With a unit of one, every term is high.
  for (int64_t unit = limit;; unit /= 2) {
    Digits digits{number(form.constant & -unit),
                  number(form.constant & (unit - 1)), unit};
    int64_t largest = digits.low.constant;
    for (auto [term, factor] : form.factors) {
      bool isHigh = divisorOf({{{term, factor}}}) >= unit;
      (isHigh ? digits.high : digits.low).factors[term] = factor;
      if (!isHigh)
        largest += term < AffineForm::kFirstAtom && factor > 0
                       ? std::min(factor, unit)
                       : unit;
    }
    if (largest < unit)
      return digits;
  }
}

uint64_t AffineForms::setBitsOf(const AffineForm &form, unsigned width) const {
  auto [high, low, unit] = digitsOf(form, largestUnit(width));
  auto factors = llvm::make_second_range(low.factors);
  uint64_t sum = std::accumulate(factors.begin(), factors.end(), low.constant);
  return (high == AffineForm() ? 0 : -unit) |
         (hasNoCarries(low) ? sum : llvm::NextPowerOf2(sum) - divisorOf(low));
}

int64_t AffineForms::provedDivisorOf(Value value) const {
  int64_t divisor = 1;
  for (const Axis &axis : proved.of(value))
    if (axis.contiguity == 1)
      divisor = std::max(divisor, axis.divisibility);
  return divisor;
}

AffineForm AffineForms::atom(AtomKey key, int64_t divisor, Basis bits) {
  for (const AffineForm &operand : key.second)
    bits |= bitsOf(operand);
  auto [entry, isNew] = atomsByKey.try_emplace(std::move(key), atoms.size());
  if (isNew)
    atoms.push_back({bits, std::min(divisor, kMaxDivisor)});
  return {{{AffineForm::kFirstAtom + entry->second, 1}}};
}

AffineForm AffineForms::atom(Operation *op, ArrayRef<AffineForm> operands,
                             int64_t divisor) {
  std::vector<uintptr_t> what = {uintptr_t(op->getName().getAsOpaquePointer())};
  for (Value value : {op->getOperand(0), Value(op->getResult(0))})
    what.push_back(uintptr_t(getElementTypeOrSelf(value).getAsOpaquePointer()));
  for (NamedAttribute attribute : meaningOf(op))
    what.push_back(uintptr_t(attribute.getValue().getAsOpaquePointer()));
  return atom({what, operands}, divisor);
}

AffineForm AffineForms::of(Value value) {
  Placement placement(indexBits(shapeOf(value)));
  std::iota(placement.begin(), placement.end(), 0);
  return at(value, placement);
}

AffineForm AffineForms::at(Value value, const Placement &placement) {
  std::pair key(value.getAsOpaquePointer(), placement);
  if (auto known = forms.find(key); known != forms.end())
    return known->second;
  ++depth;
  std::optional<AffineForm> form =
      depth < kMaxDepth ? compute(value, placement) : std::nullopt;
  --depth;
  // More may be known of a size than of its parts.
  if (!form ||
      (!isTensor(value) &&
       divisorOf(*form) < std::min(provedDivisorOf(value), kMaxDivisor))) {
    std::vector<uintptr_t> what = {uintptr_t(key.first)};
    Basis varying = proved.varyingBits(value), bits = 0;
    for (auto [own, placed] : llvm::enumerate(placement)) {
      what.push_back(placed);
      bits |= (varying >> own & 1) << placed;
    }
    form = atom({what, {}}, provedDivisorOf(value), bits);
  }
  return forms[key] = *form;
}

std::optional<AffineForm> AffineForms::compute(Value value,
                                               const Placement &placement) {
  if (std::optional<int64_t> constant = constantOf(value))
    return number(llvm::SignExtend64(*constant, widthOf(value)));
  Operation *op = value.getDefiningOp();
  if (!op)
    return ofCarried(cast<BlockArgument>(value), placement);
  switch (kindOf(op)) {
  case OpKind::MakeRange: {
    AffineForm range = number(rangeStartOf(op));
    for (auto [own, placed] : llvm::enumerate(placement))
      range.factors[placed] = int64_t(1) << own;
    return range;
  }
  case OpKind::Splat:
    return at(op->getOperand(0), {});
  case OpKind::Broadcast:
  case OpKind::Trans:
    return at(op->getOperand(0), placeSource(op, placement));
  case OpKind::Reshape:
    if (mayReorder(op))
      return std::nullopt;
    [[fallthrough]];
  case OpKind::ExpandDims:
  case OpKind::Convert:
    return at(op->getOperand(0), placement);
  default:
    if (arithmeticOf(op) == Arithmetic::Other)
      return std::nullopt;
    auto operands = llvm::map_to_vector<3>(op->getOperands(), [&](Value each) {
      return at(each, isTensor(each) ? placement : Placement());
    });
    std::optional<AffineForm> form = ofArithmetic(op, operands);
    return form ? add({}, *form, 1, widthOf(value))
                : atom(op, operands, provedDivisorOf(value));
  }
}

/// What a loop only advances is its initial value plus the steps so far.
std::optional<AffineForm> AffineForms::ofCarried(BlockArgument carried,
                                                 const Placement &placement) {
  ForOp loop = ForOp::owning(carried);
  if (!loop || carried == loop.getInductionVar())
    return std::nullopt;
  auto [first, next] = sourcesOf(carried);
  auto update = next->get().getDefiningOp<BinaryOp>();
  if (!llvm::is_contained({Arithmetic::Add, Arithmetic::AddPointer},
                          arithmeticOf(update)) ||
      update.getLhs() != carried || proved.varyingBits(update.getRhs()))
    return std::nullopt;
  Value step = update.getRhs();
  AffineForm steps = atom(
      {{uintptr_t(loop.getOperation()), uintptr_t(step.getAsOpaquePointer())},
       {}},
      provedDivisorOf(step));
  return add(at(first->get(), placement), steps, unitOf(carried),
             widthOf(carried));
}

AffineForm AffineForms::widened(const AffineForm &form, unsigned width,
                                bool isSigned) {
  if (width == 64 || (isSigned && width >= 32 && overflow == Overflow::Ignored))
    return form;
  auto [high, low, unit] = digitsOf(form, largestUnit(width));
  if (high.factors.empty())
    return add(low, number(isSigned ? high.constant
                                    : high.constant & llvm::maxUIntN(width)));
  return add(low, atom({{width, isSigned}, {high}}, divisorOf(high)));
}

/// For a division that rounds down. `right` is the op's second operand, and
/// `divisor` is zero unless that stands for a constant power of two.
AffineForm AffineForms::quotient(Operation *op, const AffineForm &form,
                                 const AffineForm &right, int64_t divisor) {
  int64_t largest = largestUnit(widthOf(op->getResult(0)));
  Digits whole =
      digitsOf(form, std::min(divisor ? divisor : divisorOf(right), largest));
  if (whole.unit != divisor)
    return atom(op, {whole.high, right}, 1);
  auto [high, low, unit] = digitsOf(whole.high, largest);
  low.constant /= divisor;
  for (int64_t &factor : llvm::make_second_range(low.factors))
    factor /= divisor;
  return high == AffineForm()
             ? low
             : add(low, atom(op, {high, right}, divisorOf(high) / divisor));
}

std::optional<AffineForm>
AffineForms::masked(Operation *op, const AffineForm &form, int64_t mask) {
  auto [high, low, unit] =
      digitsOf(form, largestUnit(widthOf(op->getResult(0))));
  if (!hasNoCarries(low))
    return std::nullopt;
  low.constant &= mask;
  for (int64_t &factor : llvm::make_second_range(low.factors))
    factor &= mask;
  return high == AffineForm() || !(mask & -unit)
             ? low
             : add(low, atom(op, {high, number(mask & -unit)}, unit));
}

std::optional<AffineForm>
AffineForms::ofArithmetic(Operation *op, ArrayRef<AffineForm> operands) {
  Value left = op->getOperand(0), result = op->getResult(0);
  const AffineForm &a = operands.front(), &b = operands.back();
  unsigned width = widthOf(left);
  auto digitsBelow = [&](const AffineForm &form, const AffineForm &bound) {
    return digitsOf(form, std::min(divisorOf(bound), largestUnit(width)));
  };
  int64_t right = b.factors.empty() ? b.constant : -1;
  bool isShift = right >= 0 && right <= llvm::Log2_64(largestUnit(width));
  switch (arithmeticOf(op)) {
    using enum Arithmetic;
  case Add:
    return add(a, b);
  case Sub:
    return add(a, b, -1);
  case AddPointer:
    return add(a, widened(b, widthOf(op->getOperand(1)), /*isSigned=*/true),
               unitOf(result));
  case Mul:
    if (a.factors.empty() || b.factors.empty())
      return a.factors.empty() ? add({}, b, a.constant)
                               : add({}, a, b.constant);
    if (bool isLeft = !bitsOf(a); isLeft || !bitsOf(b)) {
      AffineForm product = atom(op, operands, divisorOf(a) * divisorOf(b));
      atoms[product.factors.begin()->first - AffineForm::kFirstAtom].product = {
          operands[isLeft], op->getOperand(!isLeft)};
      return product;
    }
    break;
  case ShiftLeft:
    if (isShift)
      return add({}, a, int64_t(1) << right);
    break;
  case ShiftRight:
    if (isShift)
      return quotient(op, a, b, int64_t(1) << right);
    break;
  case Div:
    if (signs.ofDividend(op) == Sign::NonNegative)
      return quotient(op, a, b, right == lowestBit(right) ? right : 0);
    break;
  case Rem:
    if (signs.ofDividend(op) == Sign::NonNegative) {
      auto [high, low, unit] = digitsBelow(a, b);
      return unit == right ? low : add(low, atom(op, {high, b}, unit));
    }
    break;
  case And:
    return b.factors.empty() ? masked(op, a, b.constant) : std::nullopt;
  case Or:
  case Xor:
    if (!(setBitsOf(a, width) & setBitsOf(b, width)))
      return add(a, b);
    break;
  case Compare:
    // A low digit cannot carry a number past a multiple of its unit.
    if (Comparison how = comparisonOf(op);
        how == Comparison::Lt || how == Comparison::Ge)
      return atom(op, {digitsBelow(a, b).high, b}, 1);
    else if (how == Comparison::Gt || how == Comparison::Le)
      return atom(op, {a, digitsBelow(b, a).high}, 1);
    break;
  case Cast:
    if (isSignExtension(op) || isZeroExtension(op))
      return widened(a, width, isSignExtension(op));
    if ((holdsPointers(left.getType()) && holdsPointers(result.getType())) ||
        (integerWidthOf(result) &&
         integerWidthOf(result) <= integerWidthOf(left)))
      return a;
    break;
  default:
    break;
  }
  return std::nullopt;
}

} // namespace triton_ext
