#include "IR/Dependencies.h"

namespace triton_ext {

SetVector<Value> dependenciesOf(ValueRange roots,
                                function_ref<bool(Operation *)> follows,
                                const ControlFlow *flow) {
  SetVector<Value> slice(roots.begin(), roots.end());
  for (size_t i = 0; i < slice.size(); ++i)
    if (const Merge *merge = flow ? flow->mergeOf(slice[i]) : nullptr)
      slice.insert_range(merge->sourceValues());
    else if (Operation *op = slice[i].getDefiningOp();
             op && (!follows || follows(op)))
      slice.insert_range(op->getOperands());
  return slice;
}

} // namespace triton_ext
