#include "Check/Check.h"

#include "Check/Buffers.h"
#include "Check/Difference.h"

namespace triton_ext {

std::optional<std::string> findDifference(ModuleOp before, ModuleOp after) {
  try {
    Layouts layouts(before.getContext());
    Matches matches = matchPrograms(before, after);
    checkLayouts(matches, after, layouts);
    checkRaces(matches, before, layouts);
    checkLifetimes(matches, before, after);
    return std::nullopt;
  } catch (const Difference &difference) {
    return describe(difference.op, difference.reason);
  }
}

} // namespace triton_ext
