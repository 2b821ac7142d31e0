// Computes an index, address or mask of TTIR again, for only the first element
// of each run along one dimension. Taking those from the whole tile would hide
// their alignment from Triton.
#pragma once

#include "IR/TtirBuilder.h"

namespace triton_ext {

class RunStarts {
public:
  explicit RunStarts(int64_t length) : length(length) {}

  /// Null unless it is arithmetic on ranges along `dim`. Each new op is next
  /// to the one that it copies, and a loop may come to carry a further value.
  Value of(Value tile, unsigned dim);

private:
  Value compute(Operation *op, unsigned dim);
  Value carry(BlockArgument carried, unsigned dim);

  int64_t length;
  DenseMap<std::pair<Value, unsigned>, Value> starts;
};

} // namespace triton_ext
