// Estimates the registers that the assembler will give a thread.
//
// It works element by element, so a chain of arithmetic holds on to its inputs
// and not to its steps, unless the threads meet on the way. It starts loads as
// early as it may. docs/cost-model.md compares the estimate with the truth.
#pragma once

#include "Analysis/Frequencies.h"
#include "Graph/Graph.h"

namespace triton_ext {

using LayoutOf = function_ref<const Layout *(Value)>;

class Registers {
public:
  Registers(const Graph &graph, Frequencies &frequencies, LayoutOf layoutOf);

  /// Those that it takes not to spill, at the worst place and at `op`.
  double peak() const { return live[worst]; }
  double across(Operation *op) const { return live[extents.lookup(op).first]; }
  /// How often the worst place runs.
  double peakFrequency() const { return worstFrequency; }

private:
  /// The first and last position of each op, its regions included.
  DenseMap<Operation *, std::pair<unsigned, unsigned>> extents;
  /// By position.
  std::vector<double> live;
  unsigned worst = 0;
  double worstFrequency = 1;
};

/// Whether the threads of a block meet in `op`, so that the assembler moves no
/// access across it.
bool isSynchronizationPoint(const Kernel &kernel, Operation *op,
                            LayoutOf layoutOf);

} // namespace triton_ext
