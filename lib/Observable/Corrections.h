// Where the kernel itself shows how a fact that Triton believes can be false, a
// hint takes it back. That corrects stock's fault too.
//
// A correction only ever lowers a fact: a new belief, even a true one, could
// lead Triton on to a false one that stock does not hold.
#pragma once

#include "Analysis/AxisInfo.h"

namespace triton_ext {

/// The hints that each op is to get.
using Corrections = DenseMap<Operation *, DictionaryAttr>;

/// Takes what Triton believes without them, and returns what it does with them.
AxisInfo findCorrections(ModuleOp module, const ControlFlow &flow,
                         const AxisInfo &stock, const AxisInfo &proved,
                         const Signs &signs, Corrections &corrections);

/// Keeps them as tags, which change nothing of stock's code.
void writeCorrections(const Corrections &corrections);
bool hasCorrection(Operation *op);
/// Gives ops the hints that their tags hold.
void applyCorrections(ModuleOp module);

} // namespace triton_ext
