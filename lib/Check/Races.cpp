#include "Check/Check.h"
#include "Check/Difference.h"

namespace triton_ext {

void checkOrder(const Program &ours, const Reference &reference,
                Layouts &layouts) {
  std::optional<LostOrder> lost = findLostOrder(ours, reference, layouts);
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

void checkRaces(const Matches &matches, ModuleOp before, ModuleOp after,
                Layouts &layouts) {
  // Whoever marked it checks the order at the end, against stock's code.
  if (!readMarks(before).empty())
    return;
  Program input{before, markOps(before)}, output{after, Marks()};
  for (auto [old, now] : matches)
    if (auto found = input.marks.find(old); found != input.marks.end())
      output.marks[now] = found->second;
  checkOrder(output,
             {&input, /*hasPlaceholders=*/true,
              Session::of(before.getContext()).disjoint},
             layouts);
}

} // namespace triton_ext
