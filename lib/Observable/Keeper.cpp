#include "Observable/Keeper.h"

#include "IR/Tags.h"
#include "Observable/Survey.h"

namespace triton_ext {

MemoryOrderKeeper::MemoryOrderKeeper(ModuleOp module, bool hasPlaceholders,
                                     bool disjoint)
    : module(module), reference{nullptr, hasPlaceholders, disjoint} {
  if (!readMarks(module).empty())
    return;
  Survey(module, /*corrects=*/false).write();
  input = module.clone();
}

unsigned MemoryOrderKeeper::restore(Bypasses bypassed) {
  if (!input)
    return 0;
  Layouts layouts(module.getContext());
  Program before{*input, readMarks(*input)};
  reference.program = &before;
  unsigned added = restoreMemoryOrder(
      {module, readMarks(module), std::move(bypassed)}, reference, layouts);
  eraseTags(module);
  return added;
}

} // namespace triton_ext
