#include "Restructure/RowStrides.h"

namespace triton_ext {

/// Addresses within this many bytes differ even if their offsets wrap.
static constexpr int64_t kMaxSpan = int64_t(1) << 31;

std::optional<RowStrides> RowStrides::match(Value pointer, int64_t bytes,
                                            const AxisInfo &proved,
                                            const Signs &signs) {
  AffineForms forms(proved, signs, AffineForms::Overflow::Ignored);
  AffineForm address = forms.of(pointer);
  RowStrides found;
  if (!(found.rowBytes = address.spanOfBits(bytes)))
    return std::nullopt;
  Basis covered = 0;
  for (auto [term, factor] : address.factors) {
    covered |= forms.bitsOf(term);
    if (term < AffineForm::kFirstAtom || !forms.bitsOf(term))
      continue;
    auto [index, stride] = forms.asProduct(term);
    while (stride && (repeatsElements(stride.getDefiningOp()) ||
                      isSignExtension(stride.getDefiningOp())))
      stride = stride.getDefiningOp()->getOperand(0);
    int64_t extent = index.spanOfBits(1);
    if (!stride || !RunTimeTest::isSameInAllPrograms(stride) ||
        integerWidthOf(stride) < 32 || forms.nonlinearBitsOf(index) ||
        !extent || factor < 0 || factor > kMaxSpan / extent)
      return std::nullopt;
    found.levels.push_back({stride, factor, extent});
  }
  if (found.levels.empty() || covered + 1 != Basis(1)
                                                 << indexBits(shapeOf(pointer)))
    return std::nullopt;
  return found;
}

void RowStrides::requireDistinct(RunTimeTest &test) const {
  TtirBuilder &builder = test.builder;
  Type wide = IntegerType::get(builder.location.getContext(), 64);
  auto number = [&](int64_t n) { return builder.integer(wide, n); };
  SmallVector<std::pair<Value, Value>> stepsAndSpans;
  for (auto [stride, bytes, extent] : levels) {
    Value own = builder.resize(test.atEntry(stride), wide);
    test.require(builder.compare(Comparison::Ge, own,
                                 number(llvm::divideCeil(rowBytes, bytes))));
    test.require(builder.compare(Comparison::Le, own,
                                 number(kMaxSpan / bytes / extent)));
    Value step = builder.multiply(own, number(bytes));
    Value span = builder.multiply(step, number(extent));
    for (auto [otherStep, otherSpan] : stepsAndSpans)
      test.require(builder.apply(
          "arith.ori", {builder.compare(Comparison::Ge, step, otherSpan),
                        builder.compare(Comparison::Ge, otherStep, span)}));
    stepsAndSpans.emplace_back(step, span);
  }
}

} // namespace triton_ext
