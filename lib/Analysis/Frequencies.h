// Estimates how often code runs per run of the kernel.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

class Frequencies {
public:
  double of(Block *block);

private:
  DenseMap<Block *, double> known;
};

} // namespace triton_ext
