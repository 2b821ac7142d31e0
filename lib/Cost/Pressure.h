// Estimates how many registers a thread lacks at each op, whatever the layouts.
#pragma once

#include "Graph/Graph.h"

namespace triton_ext {

class Pressure {
public:
  explicit Pressure(const Graph &graph);

  /// The registers that the tensors live across `op` take beyond those that a
  /// thread has, if each is spread evenly over the block.
  double overflowAt(Operation *op) const;

  /// The most registers that a thread's tensors take at once, short of spills.
  double peak() const;

private:
  /// The first and last position of each op, its regions included.
  DenseMap<Operation *, std::pair<unsigned, unsigned>> extents;
  /// By position.
  std::vector<double> live;
  unsigned limit = 0;
};

} // namespace triton_ext
