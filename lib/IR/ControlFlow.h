// How values travel through loops, conditionals, branches and calls.
#pragma once

#include "IR/Views.h"
#include "llvm/ADT/SetVector.h"

#include <deque>

namespace triton_ext {

/// Block arguments and results that take their value from one of `sources`,
/// and so share one type with them.
struct Merge {
  Operation *owner;
  SmallVector<Value, 2> targets;
  /// A loop's initial value comes first.
  SmallVector<OpOperand *, 2> sources;

  SmallVector<Value, 2> sourceValues() const;
};

class ControlFlow {
public:
  explicit ControlFlow(ModuleOp module);

  const std::deque<Merge> &merges() const { return all; }
  /// Null for other values, such as a kernel's arguments.
  const Merge *mergeOf(Value target) const { return byTarget.lookup(target); }
  /// Null for an operand that its op consumes.
  const Merge *mergeFedBy(OpOperand *source) const {
    return bySource.lookup(source);
  }

private:
  void add(Operation *owner, ArrayRef<Value> targets,
           ArrayRef<OpOperand *> sources);
  void addStructured(Operation *op);
  void addBranches(Block &block);
  void addCalls(Operation *function, ArrayRef<Operation *> calls);

  std::deque<Merge> all;
  DenseMap<Value, const Merge *> byTarget;
  DenseMap<OpOperand *, const Merge *> bySource;
};

/// `roots` and the tensors that they are computed from. The slice goes through
/// the ops that `follows` accepts and, given a `flow`, through every merge.
SetVector<Value> backwardSlice(ValueRange roots, const ControlFlow *flow,
                               function_ref<bool(Operation *)> follows);
/// `roots` and the values that are computed from them. The slice goes through
/// the uses that `follows` accepts, and through every merge.
SetVector<Value> forwardSlice(ValueRange roots, const ControlFlow &flow,
                              function_ref<bool(OpOperand &)> follows);

/// What a result is computed from: its op's operands, and what the branches of
/// an `scf.if` yield for it.
SmallVector<Value, 3> partsOf(Value value);

/// Whether control may run through `region` more than once per entry to its op.
bool repeats(Region &region);

/// The initial and the yielded value of an argument of an `scf.for`.
std::array<OpOperand *, 2> sourcesOf(BlockArgument carried);

/// Feeds a new argument of an `scf.for`. This moves the loop's and the yield's
/// operands in memory.
void appendSources(Operation *loop, Value first, Value next);

/// An op cannot gain or lose results, so this moves the regions of an `scf.for`
/// or `scf.if` into a new one. It has the results `kept`, and then one for each
/// further value that the regions yield.
void recreateWithResults(Operation *op, ArrayRef<Value> kept);

/// The ops under `root`, parents first, in the order in which they are written.
std::vector<Operation *> opsInOrder(Operation *root);
/// Those of them that are an `Op`.
template <typename Op> SmallVector<Op> opsOfType(Operation *root) {
  SmallVector<Op> ops;
  root->walk<WalkOrder::PreOrder>([&](Op op) { ops.push_back(op); });
  return ops;
}
/// The results of `op`, and then the arguments of its blocks.
SmallVector<Value> valuesDefinedBy(Operation *op);
/// How many `scf.for` loops lie around `op`.
unsigned loopDepthOf(Operation *op);
/// Null if `module` has no function of that name.
Operation *findFunction(ModuleOp module, StringRef symbol);

} // namespace triton_ext
