// Adds hints that retract a fact of Triton's AxisInfo, where the kernel's own
// code shows that it can be false. That also fixes stock's miscompile.
//
// A correction only lowers a fact. From a new fact, even a true one, Triton
// could derive a false one that stock does not use.
#pragma once

#include "Analysis/AxisInfo.h"

namespace triton_ext {

/// The hints that each op is to get.
using Corrections = DenseMap<Operation *, DictionaryAttr>;

/// Takes Triton's beliefs without the corrections, and returns those with them.
AxisInfo findCorrections(ModuleOp module, const ControlFlow &flow,
                         const AxisInfo &stock, const AxisInfo &proved,
                         const Signs &signs, Corrections &corrections);

/// Stores them as tags, which do not affect stock's code.
void writeCorrections(const Corrections &corrections);
bool hasCorrection(Operation *op);
/// Gives ops the hints that their tags hold.
void applyCorrections(ModuleOp module);

} // namespace triton_ext
