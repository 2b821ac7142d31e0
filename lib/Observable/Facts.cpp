#include "Observable/Facts.h"

#include "IR/Ops.h"
#include "IR/Tags.h"

namespace triton_ext {
namespace {

constexpr StringLiteral kTag = "hints";
/// Names the op that the hints are for, among those that share its location.
constexpr StringLiteral kOwner = "op";

bool hasHint(Value value, StringRef name) {
  return !hintOf(value, name).empty();
}

bool dividesNegativeRuns(const Facts &facts, Operation *op) {
  return facts.signs.ofDividend(op) == Sign::VisiblyNegative &&
         llvm::any_of(facts.believed.of(op->getOperand(0)),
                      [](const Axis &axis) { return axis.contiguity > 1; });
}

/// Triton sees no runs in a remainder unless its dividend is one run and its
/// divisor one value, yet it keeps the alignment of the dividend's runs.
bool overstatesAlignment(const Facts &facts, Operation *op) {
  return llvm::any_of(llvm::zip(facts.believed.of(op->getOperand(0)),
                                facts.believed.of(op->getOperand(1)),
                                shapeOf(op->getResult(0))),
                      [](auto axes) {
                        auto [a, b, size] = axes;
                        return a.contiguity > 1 && b.constancy > 1 &&
                               std::min(a.contiguity, b.constancy) < size &&
                               std::min(a.divisibility, b.divisibility) > 1;
                      });
}

bool forgetsFill(const Facts &facts, Operation *load,
                 const AxisInfo::Axes &axes) {
  return load->getNumOperands() == 3 && isTensor(load->getOperand(2)) &&
         !llvm::equal(axes, facts.believed.of(load->getOperand(2)),
                      [](const Axis &loaded, const Axis &fill) {
                        return loaded.constancy <= fill.constancy;
                      });
}

/// The bits of an index along `dim` from runs of `low` to runs of `high`.
Basis bitsBetween(Value value, unsigned dim, int64_t low, int64_t high) {
  return high > low ? (high - low) * strideOf(shapeOf(value), dim) : 0;
}

Basis unprovedRunsOf(const Facts &facts, Value value) {
  return facts.proved.varyingBits(value) & ~facts.believed.varyingBits(value);
}

/// Triton follows runs through integer arithmetic and selects alone.
bool isTracked(Value value) {
  Operation *op = value.getDefiningOp();
  return isTensor(value) && (!op || hasHint(value, "constancy") ||
                             (kindOf(op) == OpKind::Elementwise
                                  ? arithmeticOf(op) != Arithmetic::Other
                                  : kindOf(op) != OpKind::Load &&
                                        (integerWidthOf(value) ||
                                         holdsPointers(value.getType()))));
}

} // namespace

void correctFacts(const Facts &facts, Value value, AxisInfo::Axes &axes,
                  Corrections &corrections) {
  Operation *op = value.getDefiningOp();
  Arithmetic arithmetic = op ? arithmeticOf(op) : Arithmetic::Other;
  if (!op || !isTensor(value) ||
      (arithmetic != Arithmetic::Div && arithmetic != Arithmetic::Rem &&
       kindOf(op) != OpKind::Load))
    return;
  corrections.erase(op);
  NamedAttrList hints;
  auto correct = [&](StringRef name, int64_t Axis::*field) {
    SmallVector<int32_t> numbers;
    for (auto [axis, proved] : llvm::zip(axes, facts.proved.of(value)))
      numbers.push_back(axis.*field = proved.*field);
    hints.set(name, Builder(op->getContext()).getI32TensorAttr(numbers));
  };
  // The author's own hint on the op has the last word.
  if (arithmetic == Arithmetic::Rem) {
    if (hasHint(value, "contiguity") || hasHint(value, "divisibility") ||
        !(dividesNegativeRuns(facts, op) || overstatesAlignment(facts, op)))
      return;
    correct("tt.contiguity", &Axis::contiguity);
    correct("tt.divisibility", &Axis::divisibility);
  } else {
    if (hasHint(value, "constancy") ||
        !(arithmetic == Arithmetic::Div ? dividesNegativeRuns(facts, op)
                                        : forgetsFill(facts, op, axes)))
      return;
    correct("tt.constancy", &Axis::constancy);
  }
  corrections[op] = hints.getDictionary(op->getContext());
}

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

void noteUnprovedFacts(const Facts &facts, Operation *op, Exposure &exposure) {
  if (kindOf(op) != OpKind::Elementwise && !isAccess(op))
    return;
  // An op's layout is also the one in which its indices are rematerialized.
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    if (isTracked(value) && (isComputation(op) || value.getDefiningOp() != op))
      exposure.unprovedRuns |= unprovedRunsOf(facts, value);
  if (!isAccess(op))
    return;
  Value pointer = op->getOperand(0);
  for (unsigned dim = 0; dim < shapeOf(pointer).size(); ++dim)
    exposure.unprovedVector |=
        bitsBetween(pointer, dim, facts.proved.maxVector(op, dim),
                    facts.believed.maxVector(op, dim));
}

bool restsOnUnprovedFact(Operation *op) {
  std::optional<Exposure> exposure = readExposure(op);
  return tagOf(op, kTag) ||
         (exposure && (exposure->unprovedRuns || exposure->unprovedVector));
}

Reliance::Reliance(const Exposure &exposure, const Layout *layout) {
  if (!layout)
    return;
  runs = exposure.unprovedRuns;
  vector = exposure.unprovedVector;
  if (!layout->known || indexBits(layout->shape()) != exposure.size)
    return;
  Basis inThread = 0, inVector = 0;
  for (Basis basis : layout->linear.reg)
    inThread |= basis;
  for (unsigned dim = 0; dim < layout->shape().size(); ++dim)
    inVector |=
        (layout->linear.runAlong(dim) - 1) * strideOf(layout->shape(), dim);
  runs &= inThread;
  vector &= inVector;
}

} // namespace triton_ext
