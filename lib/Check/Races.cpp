#include "Check/Check.h"
#include "Check/Difference.h"

namespace triton_ext {

void checkMemoryOrder(const Program &ours, const Reference &reference,
                      Layouts &layouts) {
  std::optional<LostMemoryOrder> lost =
      findLostMemoryOrder(ours, reference, layouts);
  if (!lost)
    return;
  std::string other = ("'" + lost->second->getName().getStringRef() + "' at " +
                       sourcePosition(lost->second->getLoc()))
                          .str();
  throw Difference{lost->first,
                   (lost->byBarrier ? "lost the barrier between it and "
                                    : "moved to other threads than ") +
                       other + ", which may touch the same address"};
}

} // namespace triton_ext
