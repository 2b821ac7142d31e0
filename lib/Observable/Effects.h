// An unrepeatable op runs once, in the threads that stock runs it in. Stock's
// pass may copy one into a second layout, as it does index arithmetic.
#pragma once

#include "Observable/Exposure.h"

namespace triton_ext {

struct CopiedEffect {
  Operation *first, *copy;
};

SmallVector<CopiedEffect> findCopiedEffects(ModuleOp module,
                                            const Exposures &exposures);

} // namespace triton_ext
