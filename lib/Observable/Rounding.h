// A reduce may round differently than under stock, but a kernel can tell if two
// of them change differently. A running sum may then miss the total that it is
// compared with, or terms may no longer cancel. So there are three rules.
//  - Reduces or scans that round, and that stock gives one tree, are
//    equivalent. They must still share a tree, since they may get the same
//    inputs.
//  - Terms are regrouped only within one reduce and its own accumulator.
//  - A product that is also used rounded, as in `x * s - max(x * s)`, fuses
//    with its sum exactly where it does under stock.
#pragma once

#include "Observable/Exposure.h"
#include "Observable/Trees.h"

namespace triton_ext {

/// The ids of the ops in each class of two or more equivalent reduces.
using EquivalentReduces = SmallVector<SmallVector<uint64_t, 2>>;

EquivalentReduces findEquivalentReduces(ModuleOp module,
                                        const Exposures &exposures,
                                        Layouts &layouts, Detail detail);

/// Those of a tagged module, compared by `Detail::Positions`.
EquivalentReduces findEquivalentReduces(ModuleOp module);

/// The reduces and scans of `module` in each class.
SmallVector<SmallVector<Operation *>> opsOf(const EquivalentReduces &classes,
                                            ModuleOp module,
                                            const Exposures &exposures);

/// As a pass's option: the ids of each class, and then a zero.
SmallVector<uint64_t> flatten(const EquivalentReduces &equivalent);
EquivalentReduces unflatten(ArrayRef<uint64_t> ids);

/// Whether a loop adds `reduce`'s result, and nothing else, to a carried value,
/// which it may first have scaled.
bool isSoleTermOfAccumulator(Operation *reduce);

/// Whether `op` adds or subtracts a float product that has another use.
bool addsSharedProduct(Operation *op);

} // namespace triton_ext
