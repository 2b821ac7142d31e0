#include "Assign/Placement.h"

namespace triton_ext {

/// The op before which `convert` runs least often, and then as late as it
/// can.
static Operation *coldestPoint(Frequencies &frequencies, Operation *convert) {
  Block *home = convert->getOperand(0).getParentBlock();
  if (convert->use_empty())
    return &home->back();
  Operation *spot = nullptr;
  for (Operation *user : convert->getUsers()) {
    if (!home->findAncestorOpInBlock(*user))
      user = &home->back();
    if (!spot)
      spot = user;
    while (!spot->getBlock()->findAncestorOpInBlock(*user))
      spot = spot->getParentOp();
    user = spot->getBlock()->findAncestorOpInBlock(*user);
    if (user->isBeforeInBlock(spot))
      spot = user;
  }

  for (Operation *outer = spot; outer->getBlock() != home;) {
    outer = outer->getParentOp();
    if (kindOf(outer) == OpKind::Unknown)
      break;
    if (frequencies.of(outer->getBlock()) < frequencies.of(spot->getBlock()))
      spot = outer;
  }
  return spot;
}

/// Whether Triton's own passes would put it right after its source. The
/// pipeliner schedules a load with its convert, and AMD frees the first copy of
/// an operand that is hoisted out of a loop at once.
static bool followsSource(Kernel &kernel, Frequencies &frequencies,
                          Operation *convert) {
  Value source = convert->getOperand(0);
  if (kernel.expectations.isStaged(source) &&
      llvm::none_of(convert->getUsers(), isMatmul))
    return true;
  return kernel.target.vendor == Target::Amd &&
         kernel.layouts.ofResult(convert)->is(Encoding::DotOperand) &&
         llvm::any_of(convert->getUsers(), [&](Operation *user) {
           return frequencies.of(user->getBlock()) >
                  frequencies.of(source.getParentBlock());
         });
}

/// An earlier pass may have put the same convert somewhere on purpose. It stays
/// outside a branch, but not inside a loop.
static Operation *reusable(Frequencies &frequencies, const NewConvert &convert,
                           Operation *spot) {
  Value source = convert.op->getOperand(0);
  for (Operation *old : convert.originals) {
    Operation *below = old->getBlock()->findAncestorOpInBlock(*spot);
    Operation *definition = source.getDefiningOp();
    bool follows = !definition || definition->getBlock() != old->getBlock() ||
                   definition->isBeforeInBlock(old);
    if (below && follows && old->isBeforeInBlock(below) &&
        frequencies.of(old->getBlock()) < 2 * frequencies.of(spot->getBlock()))
      return old;
  }
  return nullptr;
}

void placeConverts(Kernel &kernel, Frequencies &frequencies,
                   ArrayRef<NewConvert> converts) {
  // All spots are found first: each insertion renumbers its block.
  SmallVector<Operation *> spots;
  for (const NewConvert &convert : converts) {
    Operation *spot = coldestPoint(frequencies, convert.op);
    Operation *source = convert.op->getOperand(0).getDefiningOp();
    if (source && source->getBlock() == spot->getBlock() &&
        followsSource(kernel, frequencies, convert.op))
      spot = source->getNextNode();
    if (Operation *old = reusable(frequencies, convert, spot))
      spot = old;
    convert.op->setLoc(spot->getLoc());
    spots.push_back(spot);
  }
  for (auto [convert, spot] : llvm::zip(converts, spots))
    spot->getBlock()->getOperations().insert(spot->getIterator(), convert.op);
}

} // namespace triton_ext
