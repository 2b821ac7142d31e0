#include "Check/Scans.h"

#include "Analysis/Combiners.h"
#include "Check/Check.h"
#include "IR/Validate.h"

namespace triton_ext {

std::optional<std::string> findDifferenceInScans(ModuleOp before,
                                                 ModuleOp after) {
  validate(after, Stage::Ttgir);
  if (auto difference = findDifferenceInEffects(before, after))
    return difference;
  // The interpreter has a combining tree of its own.
  if (llvm::any_of(opsOfType<ScanOp>(before), [](ScanOp scan) {
        return !classifyCombiner(scan).whyUnknown.empty();
      }))
    return std::nullopt;
  return findDifferenceInAccesses(before, after);
}

} // namespace triton_ext
