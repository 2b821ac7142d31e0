#include "Fetch/LoopVersions.h"

#include "Analysis/Frequencies.h"
#include "IR/DeadCode.h"
#include "IR/Edits.h"

namespace triton_ext {

using Values = TtirBuilder::Values;

/// A length and eight steps of these widths fit 32 bits together.
static constexpr unsigned kLengthBits = 31, kStepBits = 27;

static bool never(Operation *) { return false; }

LoopVersions::LoopVersions(ModuleOp module, unsigned programs)
    : layouts(module.getContext()), target(Target::of(module)),
      barriers(&module.getBody()->front(), layouts, target, never),
      module(module), programs(programs) {
  for (Operation *op : opsInOrder(module))
    if (barriers.before(op) != Fence::None && kindOf(op) != OpKind::Barrier &&
        !isInSlowVersion(op))
      fenced.push_back(op);
}

/// Whether the loop is worth the test of its addresses, and has the bounds
/// that the test and the new loop assume.
Value LoopVersions::testBounds(TtirBuilder &builder, ForOp loop) const {
  Scalars scalars(builder, loop);
  Value lower = scalars.read(loop.getLowerBound()),
        upper = scalars.read(loop.getUpperBound()),
        step = scalars.read(loop.getStep()),
        span = scalars.subtract(upper, lower);
  auto steps = [&](int64_t count) {
    return scalars.multiply(step, scalars.number(count));
  };
  // The old loop's counter must not wrap either.
  int64_t end =
      llvm::maxIntN(integerWidthOf(loop.getStep())) - (1 << kStepBits);
  Value holds = scalars.truth(true);
  for (Value condition :
       {scalars.isLess(scalars.number(0), step), scalars.fits(step, kStepBits),
        scalars.isLess(lower, upper),
        scalars.isAtMost(upper, scalars.number(end)),
        scalars.fits(span, kLengthBits),
        scalars.isLess(steps(kMinTestedTrips - 1), span),
        scalars.isAtMost(span, steps(1 << kIndexBits))})
    holds = scalars.both(holds, condition);
  if (!programs)
    return holds;
  Builder attributes(loop->getContext());
  Value grid = scalars.number(1);
  for (int axis : {0, 1, 2})
    grid = scalars.multiply(
        grid, scalars.read(builder.createValue(
                  "tt.get_num_programs", {}, attributes.getI32Type(),
                  attributes.getNamedAttr(
                      "axis", attributes.getI32IntegerAttr(axis)))));
  return scalars.both(holds, scalars.isAtMost(grid, scalars.number(programs)));
}

bool LoopVersions::add(ForOp loop, Planner plan, Writer write) {
  Operation *previous = loop->getPrevNode();
  TtirBuilder builder(loop, loop->getLoc());
  Value hasBounds = testBounds(builder, loop), areApart;
  auto testAddresses = [&] {
    Scalars scalars(builder, loop);
    Value span = scalars.subtract(scalars.read(loop.getUpperBound()),
                                  scalars.read(loop.getLowerBound()));
    Footprints footprints(
        scalars, loop,
        scalars.divide(scalars.subtract(span, scalars.number(1)),
                       scalars.read(loop.getStep())));
    areApart = plan(footprints) ? footprints.allHold() : scalars.truth(false);
    return Values{areApart};
  };
  Operation *test = builder.branch(hasBounds, testAddresses,
                                   [&] { return Values{hasBounds}; });
  if (constantOf(hasBounds) == 0 || constantOf(areApart) == 0) {
    while (loop->getPrevNode() != previous)
      loop->getPrevNode()->erase();
    return false;
  }

  IRMapping copies;
  Operation *versions = builder.branch(
      test->getResult(0), [&] { return write(builder, copies); },
      [&] { return Values(loop->getResults()); });
  versions->setAttr(kVersionsAttribute, UnitAttr::get(loop->getContext()));
  Operation *yield = &versions->getRegion(1).front().back();
  loop->replaceAllUsesWith(versions);
  yield->setOperands(loop->getResults());
  loop->moveBefore(yield);
  for (Operation *&op : fenced)
    op = copies.lookupOrDefault(op);
  return true;
}

void LoopVersions::finish() {
  // The barriers that Triton adds also keep the memory order. So an op that is
  // now dead, such as the convert of an address, leaves one in its place.
  SmallVector<Operation *> standIns;
  for (Operation *op : fenced) {
    createBarrierBefore(op);
    standIns.push_back(op->getPrevNode());
  }
  eraseDeadCode(module);
  SmallVector<Operation *> live;
  for (auto [op, standIn] : llvm::zip(fenced, standIns))
    if (standIn->getNextNode() == op) {
      standIn->erase();
      live.push_back(op);
    }
  // And after a barrier of ours, Triton may leave out one of its own.
  Barriers now(&module.getBody()->front(), layouts, target, never);
  for (Operation *op : live)
    if (!isCertain(now.before(op)))
      createBarrierBefore(op);
}

} // namespace triton_ext
