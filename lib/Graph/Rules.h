// The layout rule of each op: how one choice determines the layouts of all its
// operands and results.
#pragma once

#include "IR/Layouts.h"

namespace triton_ext {

/// The layout of an op's tensor operands, and of its tensor results. `out` is
/// null for a reduce to scalars.
struct Choice {
  const Layout *in, *out;
  bool operator==(const Choice &) const = default;
};

/// The choice whose operands have layout `in`, or one that a free convert
/// reaches. A null `op` passes its operands through unchanged.
std::optional<Choice> chooseByOperand(Layouts &layouts, Operation *op,
                                      const Layout *in);
/// The same, from the results' side.
std::optional<Choice> chooseByResult(Layouts &layouts, Operation *op,
                                     const Layout *out);

} // namespace triton_ext
