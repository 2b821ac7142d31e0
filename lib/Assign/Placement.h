// Decides where each convert is inserted.
#pragma once

#include "Analysis/Frequencies.h"
#include "Graph/Kernel.h"

namespace triton_ext {

struct NewConvert {
  /// It has its users, but is in no block yet.
  Operation *op;
  /// The converts in the input that did the same.
  SmallVector<Operation *, 1> originals;
};

void placeConverts(Kernel &kernel, Frequencies &frequencies,
                   ArrayRef<NewConvert> converts);

} // namespace triton_ext
