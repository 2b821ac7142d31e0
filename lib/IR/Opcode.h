// What a scalar op computes, for floats and integers alike.
#pragma once

#include "IR/Ops.h"

namespace triton_ext {

enum class Opcode {
  Input,
  Constant,
  Add,
  Sub,
  Mul,
  Fma,
  Div,
  Negate,
  Abs,
  Exp,
  Exp2,
  And,
  Or,
  Xor,
  Min,
  Max,
  Compare,
  Select,
  /// To another width, or from an integer to a float.
  Cast,
};

/// Nothing for any other op, or for null.
std::optional<Opcode> opcodeOf(Operation *op);

} // namespace triton_ext
