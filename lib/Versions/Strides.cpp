#include "Versions/Strides.h"

#include "IR/ControlFlow.h"
#include "IR/Tags.h"
#include "Loops/TiledLoop.h"
#include "llvm/ADT/MapVector.h"

namespace triton_ext {
namespace {

/// The search visits a value once for each path to it.
constexpr unsigned kMaxVisits = 128;

/// Its factors are constants, and scalars that all programs agree on.
using Product = SmallVector<Value, 3>;

bool isFactor(Value value) {
  return constantOf(value) ||
         RunTimeTest::isSameInAllPrograms(stripRepeats(value));
}

/// An offset as the sum of each index times its stride.
class Polynomial {
public:
  Polynomial(Value offset, Bounds &bounds) : offset(offset), bounds(bounds) {
    add(offset, {});
  }

  /// Whether some stride is written in several parts.
  bool isSpread() const {
    return visits <= kMaxVisits &&
           llvm::any_of(llvm::make_second_range(strides), [](auto &products) {
             size_t variables = 0;
             for (const Product &product : products)
               variables += llvm::count_if(
                   product, [](Value factor) { return !constantOf(factor); });
             return variables && variables + products.size() > 2;
           });
  }

  Value rebuild() {
    for (Value narrow : extended)
      bounds.require(narrow);
    Operation *op = offset.getDefiningOp();
    TtirBuilder builder(op, withoutTags(op->getLoc()));
    Type element = getElementTypeOrSelf(offset);
    auto addTo = [&](Value &sum, Value term) {
      sum = sum ? builder.add(sum, term) : term;
    };
    Value scalars, tiles;
    for (const auto &[index, products] : strides) {
      Value stride;
      for (const Product &product : products) {
        Value part = builder.integer(element, 1);
        for (Value factor : product) {
          Value next = constantOf(factor)
                           ? builder.integer(element, *constantOf(factor))
                           : builder.resize(stripRepeats(factor), element);
          part = constantOf(part) == 1 ? next : builder.multiply(part, next);
        }
        addTo(stride, part);
      }
      Value term = index ? builder.resize(index, element) : stride;
      if (index && constantOf(stride) != 1)
        term = builder.multiply(term, stride);
      addTo(isTensor(term) ? tiles : scalars, term);
    }
    if (scalars)
      addTo(tiles, scalars);
    return builder.broadcast(tiles, shapeOf(offset));
  }

private:
  void add(Value value, Product factors) {
    if (++visits > kMaxVisits)
      return;
    if (isFactor(value)) {
      factors.push_back(value);
      return strides[Value()].push_back(factors);
    }
    Operation *op = value.getDefiningOp();
    if (kindOf(op) == OpKind::Splat || kindOf(op) == OpKind::Broadcast)
      return add(op->getOperand(0), factors);
    if (op && isSignExtension(op) && bounds.canBound(op->getOperand(0))) {
      extended.push_back(op->getOperand(0));
      return add(op->getOperand(0), factors);
    }
    // In fewer bits than the offset, it could overflow where that does not.
    bool isExact = integerWidthOf(value) == integerWidthOf(offset) ||
                   bounds.boundsOperands(value);
    if (auto sum = BinaryOp::match(value, Arithmetic::Add); sum && isExact) {
      add(sum.getLhs(), factors);
      return add(sum.getRhs(), factors);
    }
    if (BinaryOp::match(value, Arithmetic::Mul) && isExact)
      for (unsigned side : {0, 1})
        if (isFactor(op->getOperand(side))) {
          factors.push_back(op->getOperand(side));
          return add(op->getOperand(1 - side), factors);
        }
    strides[value].push_back(factors);
  }

  Value offset;
  Bounds &bounds;
  /// The null index has the terms that are the same for all elements.
  llvm::MapVector<Value, SmallVector<Product, 1>> strides;
  /// The narrower parts that were taken apart.
  SmallVector<Value> extended;
  unsigned visits = 0;
};

} // namespace

void collectStrides(ModuleOp module, Bounds &bounds) {
  DenseMap<Value, Value> rebuilt;
  for (BinaryOp op : opsOfType<BinaryOp>(module)) {
    Value offset = op.getRhs();
    if (arithmeticOf(op) != Arithmetic::AddPointer || !offset.getDefiningOp())
      continue;
    Value &collected = rebuilt[offset];
    if (!collected) {
      Polynomial polynomial(offset, bounds);
      collected = polynomial.isSpread() ? polynomial.rebuild() : offset;
    }
    op->setOperand(1, collected);
  }
}

} // namespace triton_ext
