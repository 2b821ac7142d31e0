// The interpreter's tensors, and what elementwise ops make of them.
#pragma once

#include "IR/Opcode.h"

#include <bit>
#include <memory>

namespace triton_ext {

/// The bits of a double, or an integer or address widened with its sign.
using Cell = int64_t;

inline double toReal(Cell cell) { return std::bit_cast<double>(cell); }
inline Cell toCell(double real) { return std::bit_cast<Cell>(real); }
inline bool holdsFloats(Value value) {
  return isa<FloatType>(getElementTypeOrSelf(value));
}
/// A hash that is the same in every process.
inline uint64_t scramble(uint64_t bits) {
  bits *= 0x9e3779b97f4a7c15;
  return (bits ^ bits >> 32) * 0xd6e8feb86659fd93 >> 32;
}

/// Only the bits of the row-major index that the elements vary with take room,
/// so splats, broadcasts and reshapes cost nothing. A true boolean is -1.
struct Elements {
  Elements() = default;
  static Elements uninitialized(Basis varying);
  static Elements splat(Cell cell);

  size_t size() const { return size_t(1) << std::popcount(varying); }
  Cell &operator[](size_t index) const { return cells[index]; }
  /// The same tensor, with a cell for each value of these further bits.
  Elements spreadOver(Basis bits) const;
  /// The elements whose index has the one `bit` set or clear.
  Elements half(Basis bit, bool isSet) const;
  /// One result of a split.
  Elements part(bool isSecond) const;
  Elements transposed(ArrayRef<int64_t> shape, ArrayRef<unsigned> order) const;

  Basis varying = 0;
  std::shared_ptr<Cell[]> cells;
};

Elements join(const Elements &first, const Elements &second);
/// An index is taken modulo the length of the axis.
Elements gather(const Elements &source, ArrayRef<int64_t> sourceShape,
                const Elements &indices, ArrayRef<int64_t> shape,
                unsigned axis);
Elements select(const Elements &condition, const Elements &ifTrue,
                const Elements &ifFalse);

/// What an op computes for one of its results, decoded once.
class Formula {
public:
  explicit Formula(OpResult result);
  Elements apply(ArrayRef<Elements> operands) const;

private:
  std::optional<Elements> applyToFloats(ArrayRef<Elements> operands) const;
  std::optional<Elements> applyToIntegers(ArrayRef<Elements> operands) const;
  Elements applyArbitrary(ArrayRef<Elements> operands) const;

  OpResult result;
  std::optional<Opcode> opcode;
  Arithmetic arithmetic;
  /// Of the result and of the first operand. A float has none.
  unsigned width, operandWidth = 0;
  bool isElementwise, readsUnsigned, keepsNan;
  /// The outcomes in which a comparison holds: less, equal, greater, unordered.
  unsigned outcomes = 0;
  uint64_t stride, identity;
};

} // namespace triton_ext
