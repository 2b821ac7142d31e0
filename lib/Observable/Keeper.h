// Lets a pass that runs on its own take its input for the reference.
#pragma once

#include "Order/Order.h"

namespace triton_ext {

class MemoryOrderKeeper {
public:
  /// Does nothing for a module that comes with tags: whoever tagged it restores
  /// the order at the end, from stock's code.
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
