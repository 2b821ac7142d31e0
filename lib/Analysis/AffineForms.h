// Integers and addresses as sums over the bits of an element's index.
//
// `row % 32 * 16 + (col >> 2 << 9)` is a multiple of each bit of `row` and
// `col`, however it is spelled. What is not linear in those bits, such as a
// program id or a product of two variables, is an *atom*, and equal
// computations give the same one. A form is exact modulo its type's width, so
// two values with one form are equal even where they overflow.
#pragma once

#include "Analysis/AxisInfo.h"

#include <map>

namespace triton_ext {

struct AffineForm {
  /// Terms below this are bits of a row-major index, and the others are atoms.
  static constexpr unsigned kFirstAtom = 32;

  int64_t factorOf(unsigned term) const;
  /// How far the index bits that it has reach, if each value stands for `size`
  /// consecutive ones. Zero unless each bit moves past all the smaller ones.
  int64_t spanOfBits(int64_t size) const;
  auto operator<=>(const AffineForm &) const = default;

  /// No factor is zero.
  std::map<unsigned, int64_t> factors = {};
  int64_t constant = 0;
};

class AffineForms {
public:
  /// With `Ignored`, an integer is taken not to have overflowed when it is
  /// widened.
  enum class Overflow { Wraps, Ignored };

  AffineForms(const AxisInfo &proved, const Signs &signs, Overflow overflow)
      : proved(proved), signs(signs), overflow(overflow) {}

  /// In bytes for a pointer.
  AffineForm of(Value value);

  /// The index bits that `term` depends on.
  Basis bitsOf(unsigned term) const;
  Basis bitsOf(const AffineForm &form) const;
  /// The index bits that `form` depends on through its atoms.
  Basis nonlinearBitsOf(const AffineForm &form) const;
  /// A power of two that divides every value of `form`.
  int64_t divisorOf(const AffineForm &form) const;
  /// The same for the difference between any two of its elements.
  int64_t spacingOf(AffineForm form) const;
  /// For an atom that is a product with something equal for all elements, its
  /// other factor and that. For any other, the second is null.
  std::pair<AffineForm, Value> asProduct(unsigned term) const {
    return atoms[term - AffineForm::kFirstAtom].product;
  }

private:
  /// For each bit of a value's index, the bit of the tile's that it is.
  using Placement = std::vector<unsigned>;

  struct Atom {
    Basis bits;
    int64_t divisor;
    std::pair<AffineForm, Value> product = {};
  };
  /// What is computed, and from which operands.
  using AtomKey = std::pair<std::vector<uintptr_t>, std::vector<AffineForm>>;

  /// `high` is a multiple of `unit`, and `low` lies in [0, `unit`). So their
  /// sum has no carry.
  struct Digits {
    AffineForm high, low;
    int64_t unit;
  };

  AffineForm at(Value value, const Placement &placement);
  std::optional<AffineForm> compute(Value value, const Placement &placement);
  std::optional<AffineForm> ofCarried(BlockArgument carried,
                                      const Placement &placement);
  std::optional<AffineForm> ofArithmetic(Operation *op,
                                         ArrayRef<AffineForm> operands);
  AffineForm widened(const AffineForm &form, unsigned width, bool isSigned);
  AffineForm quotient(Operation *op, const AffineForm &form,
                      const AffineForm &right, int64_t divisor);
  std::optional<AffineForm> masked(Operation *op, const AffineForm &form,
                                   int64_t mask);
  /// With the largest unit, up to `limit`.
  Digits digitsOf(const AffineForm &form, int64_t limit) const;
  /// The bits that may be set in a value of `form`.
  uint64_t setBitsOf(const AffineForm &form, unsigned width) const;

  AffineForm atom(AtomKey key, int64_t divisor, Basis bits = 0);
  /// What `op` gives for these operands.
  AffineForm atom(Operation *op, ArrayRef<AffineForm> operands,
                  int64_t divisor);
  int64_t provedDivisorOf(Value value) const;

  const AxisInfo &proved;
  const Signs &signs;
  Overflow overflow;
  std::vector<Atom> atoms;
  std::map<AtomKey, unsigned> atomsByKey;
  std::map<std::pair<void *, Placement>, AffineForm> forms;
  unsigned depth = 0;
};

} // namespace triton_ext
