// Keeps the faults of Triton's own passes out of a module.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Hides from OptimizeThreadLocality the reduces that it would get wrong, and
/// the gathers on which it would abort.
void guardThreadLocality(ModuleOp module);

/// Makes one again of the copies that stock's pass made of a tagged op that is
/// unrepeatable.
void mergeCopiedEffects(ModuleOp module);

/// Before 3.8, a convert of bytes within a warp may mix them up if it also
/// moves one of its first two register bits to the other's place. This gives
/// such moves converts of their own, which must meet no canonicalizer.
void splitByteShuffles(ModuleOp module);

} // namespace triton_ext
