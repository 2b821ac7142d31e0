// Lets a standalone pass preserve the memory order of its own input.
#pragma once

#include "Order/Order.h"

namespace triton_ext {

class MemoryOrderKeeper {
public:
  /// Does nothing for a tagged module. The driver that tagged it restores the
  /// memory order at the end, from stock's code.
  MemoryOrderKeeper(ModuleOp module, bool hasPlaceholders, bool disjoint);

  bool isReference() const { return bool(input); }
  /// Returns how many barriers it added.
  unsigned restore(Bypasses bypassed = Bypasses());

private:
  ModuleOp module;
  OwningOpRef<ModuleOp> input;
  Reference reference;
};

} // namespace triton_ext
