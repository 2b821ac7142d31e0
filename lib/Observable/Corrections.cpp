#include "Observable/Corrections.h"

#include "IR/Tags.h"

namespace triton_ext {
namespace {

constexpr StringLiteral kTag = "hints";
/// Names the op that the hints are for, among those that share its location.
constexpr StringLiteral kOwner = "op";

using Axes = AxisInfo::Axes;

bool hasHint(Value value, StringRef name) {
  return !hintOf(value, name).empty();
}

/// What is proved to divide the first value of each run of `contiguity`.
int64_t divisorOfRuns(const Axis &proved, int64_t contiguity) {
  return contiguity >= proved.contiguity
             ? proved.divisibility
             : std::min(proved.divisibility, contiguity);
}

class Corrector {
public:
  Corrector(const AxisInfo &stock, const AxisInfo &proved, const Signs &signs,
            Corrections &corrections)
      : stock(stock), proved(proved), signs(signs), corrections(corrections) {}

  void correct(const AxisInfo &believed, Value value, Axes &axes) {
    Operation *op = value.getDefiningOp();
    if (!op || !isTensor(value) || op->getNumResults() != 1 ||
        op->getNumRegions())
      return;
    const Axes &truth = proved.of(value);
    Axes before = axes;
    Arithmetic arithmetic = arithmeticOf(op);
    // The author's own hint on an op's runs takes precedence.
    bool losesConstancy =
        !hasHint(value, kConstancy) &&
        (arithmetic == Arithmetic::Div ? mayDivideNegative(op)
                                       : forgetsFill(believed, op, axes));
    bool isRemainder = arithmetic == Arithmetic::Rem &&
                       !hasHint(value, kContiguity) &&
                       !hasHint(value, kDivisibility);
    for (auto [dim, axis] : llvm::enumerate(axes)) {
      if (losesConstancy)
        axis.constancy = std::min(axis.constancy, truth[dim].constancy);
      if (isRemainder && mayDivideNegative(op))
        axis.contiguity = std::min(axis.contiguity, truth[dim].contiguity);
      // An alignment holds for the starts of runs, and not for shorter ones.
      int64_t longer =
          isRemainder ? believed.of(op->getOperand(0))[dim].contiguity : 1;
      if (axis.contiguity < std::max(longer, stock.of(value)[dim].contiguity) &&
          (isRemainder || hasHint(value, kDivisibility) ||
           kindOf(op) == OpKind::Elementwise))
        axis.divisibility =
            std::min(axis.divisibility,
                     std::max(axis.contiguity * unitOf(value),
                              divisorOfRuns(truth[dim], axis.contiguity)));
    }
    note(op, before, axes);
  }

  /// The ops that some access needs uncorrected to stay vectorised.
  SetVector<Operation *> spared;

private:
  bool mayDivideNegative(Operation *op) const {
    return signs.ofDividend(op) >= (spared.contains(op)
                                        ? Sign::LikelyNegative
                                        : Sign::PossiblyNegative);
  }

  static bool forgetsFill(const AxisInfo &believed, Operation *op,
                          const Axes &axes) {
    auto load = dyn_cast<LoadOp>(op);
    return load && load.getOther() && isTensor(load.getOther()) &&
           !llvm::equal(axes, believed.of(load.getOther()),
                        [](const Axis &loaded, const Axis &fill) {
                          return loaded.constancy <= fill.constancy;
                        });
  }

  void note(Operation *op, const Axes &before, const Axes &after) {
    NamedAttrList hints;
    for (auto [name, field] : kAxisHints) {
      auto numbersOf = [field](const Axes &axes) {
        return llvm::map_to_vector(
            axes, [field](const Axis &axis) { return int32_t(axis.*field); });
      };
      if (numbersOf(before) != numbersOf(after))
        hints.set(name,
                  Builder(op->getContext()).getI32TensorAttr(numbersOf(after)));
    }
    if (hints.empty())
      corrections.erase(op);
    else
      corrections[op] = hints.getDictionary(op->getContext());
  }

  const AxisInfo &stock, &proved;
  const Signs &signs;
  Corrections &corrections;
};

bool isNarrowed(AccessOp access, const AxisInfo &stock,
                const AxisInfo &corrected) {
  return llvm::any_of(llvm::seq(access.getShape().size()), [&](unsigned dim) {
    return corrected.maxVector(access, dim) < stock.maxVector(access, dim);
  });
}

/// The ops that compute the addresses and masks of the accesses that lose
/// vectors.
SetVector<Operation *> sliceOfNarrowed(ModuleOp module, const ControlFlow &flow,
                                       const AxisInfo &stock,
                                       const AxisInfo &corrected) {
  SmallVector<Value> roots;
  for (AccessOp access : opsOfType<AccessOp>(module))
    if (isNarrowed(access, stock, corrected))
      roots.append({access.getPtr(), access.getMask()});
  llvm::erase(roots, Value());
  SetVector<Operation *> slice;
  backwardSlice(roots, &flow, [&](Operation *op) { return slice.insert(op); });
  return slice;
}

} // namespace

AxisInfo findCorrections(ModuleOp module, const ControlFlow &flow,
                         const AxisInfo &stock, const AxisInfo &proved,
                         const Signs &signs, Corrections &corrections) {
  Corrector corrector(stock, proved, signs, corrections);
  auto correct = [&](const AxisInfo &believed, Value value, Axes &axes) {
    corrector.correct(believed, value, axes);
  };
  AxisInfo corrected(module, flow, correct);
  // Ordinary index arithmetic subtracts too, and must keep its vectors.
  corrector.spared = sliceOfNarrowed(module, flow, stock, corrected);
  if (corrector.spared.empty())
    return corrected;
  return AxisInfo(module, flow, correct);
}

bool hasCorrection(Operation *op) { return bool(tagOf(op, kTag)); }

void writeCorrections(const Corrections &corrections) {
  for (auto [op, hints] : corrections) {
    NamedAttrList tag(hints);
    tag.set(kOwner, op->getName().getIdentifier());
    setTag(op, kTag, tag.getDictionary(op->getContext()));
  }
}

void applyCorrections(ModuleOp module) {
  for (Operation *op : opsInOrder(module)) {
    auto tag = dyn_cast_or_null<DictionaryAttr>(tagOf(op, kTag));
    if (!tag || tag.get(kOwner) != op->getName().getIdentifier() ||
        op->getNumResults() != 1)
      continue;
    for (NamedAttribute hint : tag)
      if (auto numbers = dyn_cast<DenseIntElementsAttr>(hint.getValue()))
        if (numbers.size() == int64_t(shapeOf(op->getResult(0)).size()))
          op->setDiscardableAttr(hint.getName(), numbers);
  }
}

} // namespace triton_ext
