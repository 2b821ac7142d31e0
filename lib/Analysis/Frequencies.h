// Estimates how often code runs per run of the kernel.
#pragma once

#include "Graph/Graph.h"

namespace triton_ext {

class Frequencies {
public:
  double of(Block *block);
  /// How often a convert for `use` runs, at best.
  double of(const Use &use);

private:
  DenseMap<Block *, double> known;
};

} // namespace triton_ext
