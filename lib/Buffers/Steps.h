// A function as numbered steps, in the order in which they are written, and the
// ways in which control passes between them. An op with regions has one step
// before them and one after.
#pragma once

#include "IR/Session.h"
#include "llvm/ADT/BitVector.h"

namespace triton_ext {

class Steps {
public:
  explicit Steps(Operation *function);

  unsigned size() const { return ops.size(); }
  Operation *opAt(unsigned step) const { return ops[step]; }
  unsigned first(Operation *op) const { return bounds.at(op).first; }
  unsigned last(Operation *op) const { return bounds.at(op).second; }
  SmallVector<unsigned, 2> successors(unsigned step) const;

  /// The steps from the start of `from` to the end of `to`.
  BitVector between(Operation *from, Operation *to) const;
  /// `steps` and all that other warps may be running at the same time.
  BitVector withConcurrent(const BitVector &steps) const;

private:
  void number(Operation *op);

  std::vector<Operation *> ops;
  DenseMap<Operation *, std::pair<unsigned, unsigned>> bounds;
  SmallVector<Operation *> concurrent;
};

} // namespace triton_ext
