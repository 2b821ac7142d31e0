// The combining tree of a reduce or scan: which elements its layout pairs, and
// in what order.
#pragma once

#include "IR/ControlFlow.h"
#include "IR/Layouts.h"

namespace triton_ext {

/// How closely two trees are compared.
enum class Detail {
  /// The positions along the axis of each register, lane, warp and block.
  Positions,
  /// Also whether a thread's first two registers are combined with each other,
  /// which decides how they are packed into one instruction.
  Packing,
  /// Also whether the terms are products that fuse with their sums.
  Fusion,
};

/// Two ops with equal trees give bitwise equal results for equal rows.
using Tree = std::vector<int64_t>;
Tree treeOf(Operation *op, Layouts &layouts, Detail detail);

/// The float product behind `value`, looking through views and cheap unary ops.
Operation *productBehind(Value value);

/// How many of a sum's operands are products that stay in their threads. Those
/// become one instruction with it, which rounds once.
unsigned countFusedProducts(Operation *op, Layouts &layouts);

/// Every op that the results of `reduces` flow into, with loops and branches.
SetVector<Operation *> usersOfResults(ArrayRef<Operation *> reduces,
                                      const ControlFlow &flow);

} // namespace triton_ext
