// Phase "graph": the kernel as layout variables and the links between them,
// with every convert looked through.
//
// There is one variable per op, never per result, so the results of a reduce
// cannot disagree. A loop's initial value, argument, yield and result share
// one.
#pragma once

#include "Graph/Kernel.h"
#include "Graph/Rules.h"
#include "llvm/ADT/MapVector.h"

namespace triton_ext {

struct Variable {
  /// One op, several accesses or equivalent reduces that share a layout, or
  /// none for a merge.
  SmallVector<Operation *, 1> ops;
  const Merge *merge = nullptr;
  /// The source of a gather or histogram, which is independent of the result's
  /// layout.
  bool isSource = false;
  /// Its layouts in the input.
  Choice present;
  /// Filled in by `proposeCandidates`.
  SmallVector<Choice, 0> choices;
  /// Its uses of materialized values, and the values that it defines.
  SmallVector<unsigned, 2> inputs;
  SmallVector<Value, 2> outputs;

  Operation *op() const { return ops.empty() ? nullptr : ops.front(); }
  /// The op, or the loop, branch or call of the merge.
  Operation *owner() const { return merge ? merge->owner : op(); }
};

/// One side of a variable, or a layout that cannot change.
struct Port {
  static constexpr unsigned kFixed = ~0u;
  unsigned variable = kFixed;
  const Layout *fixed = nullptr;
  bool isFixed() const { return variable == kFixed; }
};

/// A tensor operand, traced back to where its elements are computed.
struct Use {
  OpOperand *operand;
  Port consumer;
  /// The broadcasts and expand_dims on the way, the last one first. They are
  /// free, so each use gets its own copies, and any convert is of the smaller
  /// tensor.
  SmallVector<Operation *, 2> views;
  Value source;
  /// Which of the consumer's layouts it has. A scale has that of the result.
  const Layout *Choice::*side = &Choice::in;
};

/// A value that is computed once, in its producer's layout.
struct Materialized {
  Port producer;
  SmallVector<unsigned, 2> uses;
  /// Whether it may also be rematerialized in another layout.
  bool copyable = false;
};

class Graph {
public:
  explicit Graph(Kernel &kernel);

  /// Null for a value that is rematerialized in each layout that needs it.
  const Materialized *materialized(Value value) const;
  /// Whether `value` is index arithmetic, with no materialized value in its
  /// slice.
  bool isCheap(Value value) const { return chains.lookup(value).cheap; }
  /// How many ops use `value`, converts aside.
  unsigned fanOut(Value value) const { return fanOuts.lookup_or(value, 1); }
  /// The layout in which `use` needs its source, if its operand is in `layout`.
  const Layout *atSource(const Use &use, const Layout *layout) const;

  /// How many choices `port` has, and each of them. A fixed one has one.
  size_t countChoices(Port port) const {
    return port.isFixed() ? 1 : variables[port.variable].choices.size();
  }
  Choice choiceAt(Port port, unsigned label) const {
    return port.isFixed() ? Choice{port.fixed, port.fixed}
                          : variables[port.variable].choices[label];
  }
  /// The one that a solution picks.
  Choice chosenAt(Port port, ArrayRef<unsigned> labels) const {
    return choiceAt(port, port.isFixed() ? 0 : labels[port.variable]);
  }
  /// The layout in which `use` then needs its source.
  const Layout *neededBy(const Use &use, ArrayRef<unsigned> labels) const {
    return atSource(use, chosenAt(use.consumer, labels).*use.side);
  }

  Kernel &kernel;
  std::vector<Variable> variables;
  std::vector<Use> uses;
  /// Each load, store and atomic on a tensor, with its variable.
  std::vector<std::pair<Operation *, unsigned>> accesses;
  llvm::MapVector<Value, Materialized> values;

private:
  /// The backward slice of a value, if all of it can be rematerialized.
  struct Chain {
    bool repeatable = false, cheap = false;
    /// Ops in the slice, counted once per path, and their instructions.
    unsigned size = 0, weight = 0;
  };

  Chain chainOf(Operation *op) const;
  Chain chainOf(BlockArgument carried) const;
  bool isRematerialized(Operation *op, const Chain &chain) const;
  void addMerges();
  void addOp(Operation *op);
  Port addVariable(Operation *op, Value in, Value out, bool isSource = false);
  void define(Value value, Port port, bool copyable = false);
  void consume(OpOperand &operand, Port port);
  void traceUses();

  DenseMap<Value, Chain> chains;
  DenseMap<Value, unsigned> fanOuts, viewDepths;
  DenseMap<Operation *, Port> tiedPorts;
  DenseSet<Operation *> pinnedLeaders;
};

} // namespace triton_ext
