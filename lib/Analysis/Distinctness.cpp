#include "Analysis/Distinctness.h"

#include "Analysis/AffineForms.h"

#include <numeric>

namespace triton_ext {
namespace {

/// Strides and extents saturate here, so that their products fit 64 bits.
constexpr int64_t kUnbounded = int64_t(1) << 31;
/// Bounds the work on one access, whose expression may share subexpressions.
constexpr unsigned kMaxSteps = 1024;

/// For each dimension of a value, the corresponding dimension of the access.
using Axes = Dims;

/// A number times values that are equal for all elements.
struct Stride {
  int64_t number = 1;
  SmallVector<Value, 2> symbols;

  bool multiply(const Stride &other) {
    number *= other.number;
    symbols.append(other.symbols);
    return std::abs(number) < kUnbounded;
  }
  bool hasSymbolsOf(const Stride &other) const {
    return std::ranges::is_permutation(symbols, other.symbols);
  }
};

/// An axis of the tile if `root` is null. Otherwise `root / low % (high /
/// low)`, where an induction variable stands for the number of its iteration.
struct Index {
  Value root;
  Axes axes;
  int64_t low = 1, high = kUnbounded;
  bool operator==(const Index &) const = default;
};

struct Term {
  Index index;
  Stride stride;
  /// How many values the index takes.
  int64_t extent;
};
using Sum = SmallVector<Term>;

/// The mask keeps the sum of these terms and a constant in [0, `limit`).
struct Bound {
  Sum terms;
  Stride limit;
};

std::optional<int64_t> smallNumberOf(Value value) {
  std::optional<int64_t> number = constantOf(value);
  return number > -kUnbounded && number < kUnbounded ? number : std::nullopt;
}

/// Triton casts a pointer to booleans to a pointer to bytes.
bool keepsValue(Operation *op) {
  return isSignExtension(op) || isSameSizePointerCast(op);
}

/// Replaces `value` and `axes` with those before any broadcasts and the like.
void skipViews(Value &value, Axes &axes) {
  for (Operation *op; (op = value.getDefiningOp()); value = op->getOperand(0)) {
    OpKind kind = kindOf(op);
    if (kind == OpKind::Splat)
      axes.clear();
    else if (kind == OpKind::ExpandDims)
      axes.erase(axes.begin() + axisOf(op));
    else if (kind == OpKind::Trans)
      axes = untranspose(op, axes);
    else if (kind != OpKind::Broadcast && kind != OpKind::Convert)
      return;
  }
}

bool isInLoop(Value value) {
  for (Region *region = value.getParentRegion(); region->getParentRegion();
       region = region->getParentRegion())
    if (repeats(*region))
      return true;
  return false;
}

int64_t gcdOf(ArrayRef<Term> terms) {
  int64_t divisor = 0;
  for (const Term &term : terms)
    divisor = std::gcd(divisor, term.stride.number);
  return divisor;
}

/// How far apart two values of a sum can be.
int64_t reachOf(ArrayRef<Term> terms) {
  int64_t reach = 0;
  for (const Term &term : terms) {
    reach += std::abs(term.stride.number) * (term.extent - 1);
    if (!term.stride.symbols.empty() || term.extent == kUnbounded ||
        reach >= kUnbounded)
      return kUnbounded;
  }
  return reach;
}

class Prover {
public:
  Prover(Scope scope, const AxisInfo &proved, const Signs &signs)
      : scope(scope), proved(proved), signs(signs) {}

  Distinctness prove(AccessOp access) {
    ArrayRef<int64_t> shape = access.getShape();
    Axes axes = llvm::to_vector<4>(llvm::seq<unsigned>(shape.size()));
    auto holds = [&] {
      settled.clear();
      settle(access.getPtr(), axes);
      return llvm::all_of(axes, [&](unsigned axis) {
        return shape[axis] == 1 ||
               llvm::is_contained(settled, Index{{}, {axis}});
      });
    };
    if (holds())
      return Distinctness::Always;
    if (Value mask = access.getMask())
      addBounds(mask, isTensor(mask) ? axes : Axes());
    return !bounds.empty() && holds() ? Distinctness::UnderMask
                                      : Distinctness::Unproved;
  }

private:
  bool isUniform(Value value) const { return !proved.varyingBits(value); }

  /// Nothing for a value that differs among the elements that are compared.
  std::optional<Stride> strideOf(Value value) {
    if (!isUniform(value) || ++steps > kMaxSteps)
      return std::nullopt;
    Axes axes(shapeOf(value).size());
    skipViews(value, axes);
    if (std::optional<int64_t> number = smallNumberOf(value))
      return Stride{*number, {}};
    Operation *op = value.getDefiningOp();
    if (keepsValue(op))
      return strideOf(op->getOperand(0));
    if (auto product = BinaryOp::match(value, Arithmetic::Mul);
        product && integerWidthOf(value) >= 32) {
      std::optional<Stride> a = strideOf(product.getLhs()),
                            b = strideOf(product.getRhs());
      return a && b && a->multiply(*b) ? a : std::nullopt;
    }
    if (scope == Scope::AllIterations && isInLoop(value))
      return std::nullopt;
    return Stride{1, {value}};
  }

  static void add(Sum &sum, Term term) {
    auto like = llvm::find_if(sum, [&](const Term &other) {
      return other.index == term.index &&
             other.stride.hasSymbolsOf(term.stride) &&
             std::abs(other.stride.number + term.stride.number) < kUnbounded;
    });
    if (like == sum.end())
      sum.push_back(std::move(term));
    else
      like->stride.number += term.stride.number;
    llvm::erase_if(sum, [](const Term &any) {
      return !any.stride.number || any.extent == 1;
    });
  }

  /// Adds what grows by `step` in each iteration of `loop`.
  bool addIterations(Sum &sum, ForOp loop, Value step, Stride stride) {
    std::optional<Stride> own = strideOf(step);
    std::optional<int64_t> first = smallNumberOf(loop.getLowerBound()),
                           end = smallNumberOf(loop.getUpperBound()),
                           pace = smallNumberOf(loop.getStep());
    int64_t iterations =
        first && end && pace > 0 && end > first
            ? std::min<int64_t>(llvm::divideCeil(*end - *first, *pace),
                                kUnbounded)
            : kUnbounded;
    if (!own || !stride.multiply(*own))
      return false;
    add(sum, {{loop.getInductionVar(), {}}, stride, iterations});
    return true;
  }

  bool addLoopArgument(Sum &sum, BlockArgument argument, const Axes &axes,
                       const Stride &stride) {
    ForOp loop = ForOp::owning(argument);
    Value initial = loop.getLowerBound(), step = loop.getStep();
    if (argument != loop.getInductionVar()) {
      auto [first, next] = sourcesOf(argument);
      auto update = dyn_cast_or_null<BinaryOp>(producerOf(next->get()));
      if (!llvm::is_contained({Arithmetic::Add, Arithmetic::AddPointer},
                              arithmeticOf(update)) ||
          stripConverts(update.getLhs()) != argument ||
          !isUniform(update.getRhs()))
        return false;
      initial = first->get();
      step = update.getRhs();
    }
    return addTerms(sum, initial, axes, stride) &&
           (scope == Scope::OneIteration ||
            addIterations(sum, loop, step, stride));
  }

  /// The digit that a quotient or remainder by a constant is.
  std::optional<Index> digitOf(Value value, Axes axes) {
    skipViews(value, axes);
    auto op = value.getDefiningOp<BinaryOp>();
    Arithmetic arithmetic = arithmeticOf(op);
    if (arithmetic != Arithmetic::Div && arithmetic != Arithmetic::Rem)
      return Index{value, axes};
    std::optional<int64_t> base = smallNumberOf(op.getRhs());
    if (base <= 0 || signs.of(op.getLhs()) != Sign::NonNegative ||
        ++steps > kMaxSteps)
      return std::nullopt;
    std::optional<Index> digit = digitOf(op.getLhs(), axes);
    if (!digit)
      return std::nullopt;
    int64_t cut = digit->low * *base;
    if (cut >= kUnbounded || (digit->high != kUnbounded && digit->high % cut))
      return std::nullopt;
    (arithmetic == Arithmetic::Div ? digit->low : digit->high) = cut;
    return digit;
  }

  bool addArithmetic(Sum &sum, Operation *op, const Axes &axes, Stride stride) {
    Value result = op->getResult(0);
    if (integerWidthOf(result) < 32 && !holdsPointers(result.getType()))
      return false;
    switch (arithmeticOf(op)) {
    case Arithmetic::Add:
    case Arithmetic::AddPointer:
      return addTerms(sum, op->getOperand(0), axes, stride) &&
             addTerms(sum, op->getOperand(1), axes, stride);
    case Arithmetic::Sub:
      return addTerms(sum, op->getOperand(0), axes, stride) &&
             stride.multiply({-1, {}}) &&
             addTerms(sum, op->getOperand(1), axes, stride);
    case Arithmetic::Mul:
      for (unsigned side : {1, 0})
        if (std::optional<Stride> factor = strideOf(op->getOperand(side)))
          return stride.multiply(*factor) &&
                 addTerms(sum, op->getOperand(1 - side), axes, stride);
      return false;
    case Arithmetic::Div:
    case Arithmetic::Rem: {
      std::optional<Index> digit = digitOf(result, axes);
      if (digit)
        add(sum, {*digit, stride,
                  digit->high == kUnbounded ? kUnbounded
                                            : digit->high / digit->low});
      return digit.has_value();
    }
    default:
      return keepsValue(op) && addTerms(sum, op->getOperand(0), axes, stride);
    }
  }

  /// Adds `value` times `stride`, less what is equal for all elements.
  bool addTerms(Sum &sum, Value value, Axes axes, const Stride &stride) {
    skipViews(value, axes);
    if (strideOf(value))
      return true;
    if (++steps > kMaxSteps)
      return false;
    Operation *op = value.getDefiningOp();
    if (kindOf(op) == OpKind::MakeRange) {
      add(sum, {{{}, axes}, stride, shapeOf(value)[0]});
      return true;
    }
    Sum extended = sum;
    if (op ? kindOf(op) == OpKind::Elementwise &&
                 addArithmetic(extended, op, axes, stride)
           : ForOp::owning(value) &&
                 addLoopArgument(extended, cast<BlockArgument>(value), axes,
                                 stride))
      sum = std::move(extended);
    else
      // Treat the value as an opaque index.
      add(sum, {{value, axes, 0, 0}, stride, kUnbounded});
    return true;
  }

  void addBounds(Value mask, Axes axes) {
    skipViews(mask, axes);
    Operation *op = mask.getDefiningOp();
    if (!op || ++steps > kMaxSteps)
      return;
    if (arithmeticOf(op) == Arithmetic::And)
      for (Value operand : op->getOperands())
        addBounds(operand, axes);
    if (arithmeticOf(op) != Arithmetic::Compare ||
        (comparisonOf(op) != Comparison::Lt &&
         comparisonOf(op) != Comparison::Gt) ||
        isUnsigned(op))
      return;
    bool isMirrored = comparisonOf(op) == Comparison::Gt;
    Value index = op->getOperand(isMirrored);
    std::optional<Stride> limit = strideOf(op->getOperand(!isMirrored));
    Sum terms;
    if (limit && limit->number > 0 && signs.of(index) == Sign::NonNegative &&
        addTerms(terms, index, axes, {}) && !terms.empty())
      bounds.push_back({terms, *limit});
  }

  /// Splits a sum that contains a multiple of the bound's terms, if the strides
  /// of its other terms exceed that multiple of the limit.
  bool splitAt(const Bound &bound, Sum high) {
    Sum low;
    int64_t scale = 0;
    for (const Term &term : bound.terms) {
      auto found = llvm::find_if(high, [&](const Term &other) {
        return other.index == term.index &&
               other.stride.hasSymbolsOf(term.stride);
      });
      if (found == high.end())
        return false;
      scale = scale ? scale : found->stride.number / term.stride.number;
      if (found->stride.number != scale * term.stride.number)
        return false;
      low.push_back(*found);
      high.erase(found);
    }
    if (high.empty() || gcdOf(high) < std::abs(scale) * bound.limit.number)
      return false;
    for (Term &term : high)
      for (Value symbol : bound.limit.symbols) {
        auto found = llvm::find(term.stride.symbols, symbol);
        if (found == term.stride.symbols.end())
          return false;
        term.stride.symbols.erase(found);
      }
    solve(low);
    solve(high);
    return true;
  }

  /// Notes the indices that are equal wherever `sum` is.
  void solve(Sum sum) {
    if (sum.size() == 1 && sum[0].stride.symbols.empty())
      return settled.push_back(sum[0].index);
    llvm::stable_sort(sum, [](const Term &a, const Term &b) {
      return std::pair(!a.stride.symbols.empty(), std::abs(a.stride.number)) <
             std::pair(!b.stride.symbols.empty(), std::abs(b.stride.number));
    });
    for (size_t cut = 1; cut < sum.size(); ++cut) {
      if (reachOf(ArrayRef(sum).take_front(cut)) <
          gcdOf(ArrayRef(sum).drop_front(cut))) {
        solve(Sum(sum.begin(), sum.begin() + cut));
        return solve(Sum(sum.begin() + cut, sum.end()));
      }
    }
    for (const Bound &bound : bounds)
      if (splitAt(bound, sum))
        return;
  }

  /// Notes the indices that are equal wherever `value` is. Recurses into each
  /// value whose digits are then all known to be equal.
  void settle(Value value, const Axes &axes) {
    size_t first = settled.size();
    Sum sum;
    if (addTerms(sum, value, axes, {}))
      solve(sum);
    SmallVector<Index> found(settled.begin() + first, settled.end());
    for (Index whole : found) {
      if (!whole.root || whole.low != 1 || whole.high == kUnbounded)
        continue;
      for (size_t round = 0; round < found.size(); ++round)
        for (const Index &next : found)
          if (next.root == whole.root && next.axes == whole.axes &&
              next.low == whole.high)
            whole.high = next.high;
      // Values that are closer than a modulus have different remainders.
      Sum terms;
      if (whole.high == kUnbounded ||
          (addTerms(terms, whole.root, whole.axes, {}) &&
           reachOf(terms) < whole.high))
        settle(whole.root, whole.axes);
    }
  }

  Scope scope;
  const AxisInfo &proved;
  const Signs &signs;
  SmallVector<Bound, 2> bounds;
  SmallVector<Index> settled;
  unsigned steps = 0;
};

/// Whether each bit of the index moves the address further than all those that
/// move it less.
bool hasDistinctBits(Value pointer, const AxisInfo &proved,
                     const Signs &signs) {
  AffineForms forms(proved, signs, AffineForms::Overflow::Ignored);
  AffineForm address = forms.of(pointer);
  return !forms.nonlinearBitsOf(address) &&
         forms.bitsOf(address) + 1 == Basis(1) << indexBits(shapeOf(pointer)) &&
         address.spanOfBits(unitOf(pointer));
}

} // namespace

Distinctness distinctnessOf(AccessOp access, Scope scope,
                            const AxisInfo &proved, const Signs &signs) {
  Distinctness found = Prover(scope, proved, signs).prove(access);
  return found == Distinctness::Unproved && scope == Scope::OneIteration &&
                 hasDistinctBits(access.getPtr(), proved, signs)
             ? Distinctness::Always
             : found;
}

} // namespace triton_ext
