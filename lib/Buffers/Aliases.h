// The buffers of a function, and the values (names) that alias each one.
#pragma once

#include "IR/ControlFlow.h"
#include "IR/Memory.h"

namespace triton_ext {

struct Buffer {
  Value root;
  /// Null for a buffer that comes from outside, or from an unknown op.
  Operation *alloc = nullptr;
  /// The root, its views, and the values that control flow passes them on to.
  SetVector<Value> names;
  /// The ops that do something with one of the names.
  SetVector<Operation *> users;

  bool hasUser(Role role) const {
    return llvm::any_of(users,
                        [&](Operation *op) { return roleOf(op) == role; });
  }
};

class Aliases {
public:
  Aliases(Operation *function, const ControlFlow &flow);

  /// In the order in which they are written.
  const std::deque<Buffer> &buffers() const { return all; }
  /// The buffers that `name` may stand for.
  ArrayRef<const Buffer *> behind(Value name) const;

private:
  bool isRoot(Value value, const DenseSet<Value> &handed) const;
  void trace(Buffer &buffer);

  const ControlFlow &flow;
  std::deque<Buffer> all;
  DenseMap<Value, SmallVector<const Buffer *, 1>> byName;
};

/// Whether anything in `root` allocates a buffer.
bool allocates(Operation *root);

} // namespace triton_ext
