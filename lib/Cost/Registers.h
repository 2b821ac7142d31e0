// Estimates the registers that the assembler will give a thread.
//
// The assembler schedules element by element. So a chain of arithmetic keeps
// its inputs live and not its intermediates, unless it crosses a
// synchronization point. Loads start as early as they may. docs/cost-model.md
// compares the estimate with measurements.
#pragma once

#include "Analysis/Frequencies.h"
#include "Graph/Graph.h"

namespace triton_ext {

using LayoutOf = function_ref<const Layout *(Value)>;

class Registers {
public:
  Registers(const Graph &graph, Frequencies &frequencies, LayoutOf layoutOf);

  /// The registers needed to avoid spills, at the peak and at `op`.
  double peak() const { return live[worst]; }
  double across(Operation *op) const { return live[extents.lookup(op).first]; }
  /// How often a spilled register would be stored and loaded again.
  double spillFrequency() const { return frequency; }

private:
  /// The first and last position of each op, its regions included.
  DenseMap<Operation *, std::pair<unsigned, unsigned>> extents;
  /// By position.
  std::vector<double> live;
  unsigned worst = 0;
  double frequency = 0;
};

/// How many elements of `value` a thread computes. LLVM merges equal ones, and
/// contiguous indices are one register and an immediate offset.
double computedElements(const Kernel &kernel, Value value,
                        const LinearLayout &layout);

/// Whether the threads of a block synchronize in `op`, so that the assembler
/// moves no access across it.
bool isSynchronizationPoint(const Kernel &kernel, Operation *op,
                            LayoutOf layoutOf);

} // namespace triton_ext
