// Runs the analyses of what a kernel can observe, and of its memory order.
#pragma once

#include "Observable/Corrections.h"
#include "Observable/Exposure.h"
#include "Order/Marks.h"

namespace triton_ext {

struct Survey {
  /// With `corrects`, Triton's visibly false facts are taken to be corrected.
  Survey(ModuleOp module, bool corrects);

  /// Keeps all of it as tags.
  void write() const;

  Marks marks;
  Exposures exposures;
  Corrections corrections;
};

} // namespace triton_ext
