// The region of a reduce or scan as straight-line code that can be evaluated,
// with both sides of each branch computed and one of them selected.
#pragma once

#include "IR/Opcode.h"

namespace triton_ext {

/// Floats are computed as doubles. Integers are widened with their sign, so a
/// true boolean is minus one.
struct Scalar {
  double real = 0;
  int64_t whole = 0;
};

struct Instruction {
  Opcode opcode;
  /// Null for an input.
  Operation *op;
  Type type;
  SmallVector<unsigned, 3> operands;
  Scalar constant = {};
  int64_t predicate = 0;
  bool isUnsigned = false, propagatesNan = false;

  bool isFloat() const { return isa<FloatType>(type); }
  bool isBoolean() const { return type.isInteger(1); }
};

class Evaluator {
public:
  /// One value for each operand of the reduce or scan.
  using Tuple = SmallVector<Scalar, 4>;

  explicit Evaluator(Operation *reduce);

  Tuple combine(const Tuple &left, const Tuple &right);

  /// The first unsupported op, if any. The code is then incomplete.
  Operation *unreadable = nullptr;
  /// The left tuple's inputs come first, and then the right one's.
  std::vector<Instruction> code;
  SmallVector<unsigned, 4> results;

private:
  SmallVector<unsigned, 4> addRegion(Region &region);
  void addOp(Operation *op);
  unsigned numberOf(Value value, Operation *user);
  Scalar execute(const Instruction &instruction) const;

  DenseMap<Value, unsigned> numbers;
  std::vector<Scalar> values;
};

} // namespace triton_ext
