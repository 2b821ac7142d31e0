#include "Fetch/LoopVersions.h"

#include "Analysis/Frequencies.h"
#include "IR/DeadCode.h"
#include "IR/Edits.h"

namespace triton_ext {

using Values = TtirBuilder::Values;

/// A length and eight steps of these widths fit 32 bits together.
static constexpr unsigned kLengthBits = 31, kStepBits = 27;

/// With up to this many warps, a multiprocessor has the spare issue slots to
/// run the test.
static constexpr unsigned kFewWarps = 8;
/// With more, each warp must move this much in the loop. The test then takes
/// about 2% of the time that DRAM does, and the new loop need gain nothing.
static constexpr uint64_t kTestedBytesPerWarp = 32 << 10;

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

/// Whether the loop runs, and for long enough to be worth the other tests.
/// Every launch pays for this one, so it is narrow, and a wrap only costs time.
Value LoopVersions::testWorth(TtirBuilder &builder, ForOp loop,
                              uint64_t bytesPerIteration) const {
  Builder attributes(loop->getContext());
  Type i32 = attributes.getI32Type();
  Value grid;
  for (int axis : {0, 1, 2}) {
    Value side = builder.createValue(
        "tt.get_num_programs", {}, i32,
        attributes.getNamedAttr("axis", attributes.getI32IntegerAttr(axis)));
    grid = grid ? builder.multiply(grid, side) : side;
  }
  auto hasAtMost = [&](int64_t blocks) {
    return builder.compare(Comparison::Le, grid, builder.integer(i32, blocks));
  };
  auto spanOf = [&](int64_t trips) {
    return builder.multiply(
        loop.getStep(), builder.integer(loop.getStep().getType(), trips - 1));
  };
  int64_t fewBlocks = target.gpu->multiprocessors *
                      std::max<unsigned>(kFewWarps / target.warps, 1),
          manyTrips = kTestedBytesPerWarp * target.warps /
                      std::max<uint64_t>(bytesPerIteration, 1);
  Value lower = loop.getLowerBound(), upper = loop.getUpperBound(),
        isSmall = hasAtMost(fewBlocks), shortSpan = spanOf(kMinTestedTrips),
        least = builder.select(isSmall, shortSpan,
                               spanOf(std::max(manyTrips, kMinTestedTrips))),
        runs = builder.compare(Comparison::Lt, lower, upper),
        holds =
            builder.both(runs, builder.compare(Comparison::Lt, least,
                                               builder.subtract(upper, lower)));
  return programs ? builder.both(holds, hasAtMost(programs)) : holds;
}

/// Whether the loop has the bounds that the test of its addresses and the new
/// loop assume.
static Value testBounds(Scalars &scalars, ForOp loop) {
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
        scalars.isAtMost(upper, scalars.number(end)),
        scalars.fits(span, kLengthBits),
        scalars.isLess(steps(kMinTestedTrips - 1), span),
        scalars.isAtMost(span, steps(1 << kIndexBits))})
    holds = scalars.both(holds, condition);
  return holds;
}

bool LoopVersions::add(ForOp loop, uint64_t bytesPerIteration, Planner plan,
                       Writer write) {
  Operation *previous = loop->getPrevNode();
  TtirBuilder builder(loop, loop->getLoc());
  Value isWorthIt = testWorth(builder, loop, bytesPerIteration), isSafe;
  auto testAddresses = [&] {
    Scalars scalars(builder, loop);
    Value span = scalars.subtract(scalars.read(loop.getUpperBound()),
                                  scalars.read(loop.getLowerBound()));
    Footprints footprints(
        scalars, loop,
        scalars.divide(scalars.subtract(span, scalars.number(1)),
                       scalars.read(loop.getStep())));
    isSafe = plan(footprints) ? footprints.allHold() : scalars.truth(false);
    isSafe = scalars.both(isSafe, testBounds(scalars, loop));
    return Values{isSafe};
  };
  Operation *test = builder.branch(isWorthIt, testAddresses,
                                   [&] { return Values{isWorthIt}; });
  if (constantOf(isSafe) == 0) {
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
