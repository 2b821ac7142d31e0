// The checker's own view of shared and tensor memory. Descriptors that may
// name the same memory form a family, whichever way they are related.
#pragma once

#include "Check/Difference.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace triton_ext {

class Families {
public:
  Families(ModuleOp module, const ControlFlow &flow);

  /// Whether nothing that the program does depends on `value`: it is a buffer
  /// whose contents are never observed, or the token of a write to one.
  bool isIdle(Value value) const;
  /// Whether `op` does nothing but make, write or free such buffers.
  bool isIdle(Operation *op) const { return idle.contains(op); }
  /// Whether `buffer` may be memory that no op of the module allocated.
  bool isForeign(Value buffer) const { return foreign.contains(buffer); }
  bool related(Value a, Value b) const {
    return members.contains(a) && members.isEquivalent(a, b);
  }

private:
  void findIdle(ArrayRef<Operation *> ops, const ControlFlow &flow);

  llvm::EquivalenceClasses<Value> members;
  DenseSet<Value> needed, foreign;
  DenseSet<Operation *> idle;
};

/// Checks that no buffer of `after` ends while something still needs it, unless
/// it did so in `before`.
void checkLifetimes(const Matches &matches, ModuleOp before, ModuleOp after);

} // namespace triton_ext
