#include "Check/Check.h"

#include "Check/Buffers.h"
#include "Check/Difference.h"

namespace triton_ext {

static std::optional<std::string>
firstDifference(MLIRContext *context, function_ref<void(Layouts &)> check) {
  try {
    Layouts layouts(context);
    check(layouts);
    return std::nullopt;
  } catch (const Difference &difference) {
    return describe(difference.op, difference.reason);
  }
}

std::optional<std::string> findDifference(ModuleOp before, ModuleOp after) {
  return firstDifference(before.getContext(), [&](Layouts &layouts) {
    Matches matches = matchPrograms(before, after);
    checkLayouts(matches, after, layouts);
    checkRaces(matches, before, after, layouts);
    checkLifetimes(matches, before, after);
  });
}

std::optional<std::string> findDifference(const Program &ours,
                                          const Reference &stock) {
  return firstDifference(ours.module->getContext(), [&](Layouts &layouts) {
    if (stock.program)
      checkStocksLayouts(ours.module, stock.program->module, layouts);
    checkOrder(ours, stock, layouts);
  });
}

} // namespace triton_ext
