#include "Cost/OnChip.h"

#include "IR/Ops.h"
#include "Lowering/Conversion.h"
#include "Lowering/Gathers.h"

namespace triton_ext {
namespace {

/// Next to nothing, but it puts such a convert on the smaller, narrower tensor.
constexpr double kRenamedRegister = 0.001;

/// Of 32 lanes that pick banks at random, the busiest bank gets about this
/// many.
constexpr unsigned kRandomConflicts = 3;

/// What a reduce or scan moves and computes per element.
struct Combiner {
  Combiner(Operation *op, const CostTable &table) {
    for (Value operand : op->getOperands()) {
      words += wordsIn(elementBytes(operand.getType()));
      bytes += elementBytes(operand.getType());
    }
    op->walk([&](Operation *inner) { work += table.perElement(inner); });
  }
  unsigned words = 0, bytes = 0;
  double work = 0;
};

} // namespace

double OnChip::sharedTraffic(const LinearLayout &layout, unsigned bytes,
                             unsigned vector, unsigned conflicts) const {
  double elements = layout.elementsPerThread();
  double instructions = std::ceil(elements / vector);
  double rows = elements * (1u << countBases(layout.lane)) * bytes /
                kernel.target.shared.rowBytes();
  return instructions * table.sharedInstruction + rows * table.sharedRow +
         std::max(rows, instructions) * (conflicts - 1) * table.bankConflict;
}

double OnChip::bufferTraffic(const Layout *layout, unsigned bytes,
                             BufferLayout buffer) const {
  const LinearLayout &linear = layout->linear;
  unsigned vector = std::min(linear.runAlong(buffer.fastestDim),
                             SharedMemory::kVectorBytes / bytes);
  // Matrix moves serve the matrix units' layouts, and transpose 16-bit ones.
  // Each of their matrices meets the banks as one register of every lane.
  bool movesMatrices =
      kernel.target.shared.loadsMatrices && !layout->is(Encoding::Blocked) &&
      linear.shape.size() > 1 &&
      (vector * bytes == 4 || (vector > 1 && buffer.isTailored) || bytes == 2);
  unsigned conflicts = bankConflicts(
      linear, bytes, movesMatrices ? std::max(4 / bytes, 1u) : vector, buffer,
      kernel.target.shared);
  return sharedTraffic(
      linear, bytes,
      movesMatrices ? SharedMemory::kVectorBytes / bytes : vector, conflicts);
}

Price OnChip::reduce(Operation *op, const LinearLayout &layout) const {
  Combiner combiner(op, table);
  Basis axis = maskOf(layout.shape, axisOf(op));
  double partials = 1u << countBases(layout.reg, ~axis);
  unsigned laneBits = countBases(layout.lane, axis);
  unsigned warpBits =
      countBases(layout.warp, axis) + countBases(layout.block, axis);
  double step = combiner.words * table.laneStep + combiner.work;

  Price price;
  price.perRun = (layout.elementsPerThread() - partials) * combiner.work +
                 partials * (laneBits + warpBits) * step;
  // If every warp repeats the reduce, the barrier that it saves is put back.
  if (!warpBits && layout.warpCopies() > 1 && layout.fillsBlock() &&
      kernel.ordering.hasSpreadLoads())
    price.perRun += 2 * table.barrier;
  if (warpBits) {
    // Without idle lanes to gather the warps' results in, it takes two trips.
    unsigned idleLanes = layout.lane.size() - countBases(layout.lane, ~axis);
    double trips = idleLanes >= warpBits ? 1 : 2;
    // Since 3.8 each operand makes them on its own, a vector at a time.
    double rounds = 0;
    for (Value operand : op->getOperands())
      rounds += std::ceil(partials * elementBytes(operand.getType()) /
                          SharedMemory::kVectorBytes);
    // A round waits twice, but the first ones of all operands share a wait.
    double waits =
        kernel.target.host >= k3_8 ? 2 * rounds - op->getNumOperands() + 1 : 2;
    price.perRun +=
        trips * (waits * table.barrier + table.sharedSetup +
                 2 * rounds * (table.sharedInstruction + table.sharedRow));
    price.scratchBytes =
        (uint64_t(combiner.bytes)
         << (indexBits(layout.shape) - llvm::popcount(axis) + warpBits));
  }
  return price;
}

Price OnChip::scan(Operation *op, const LinearLayout &layout) const {
  Combiner combiner(op, table);
  Basis axis = maskOf(layout.shape, axisOf(op));
  double elements = layout.elementsPerThread();
  unsigned run = 1;
  while (
      run < layout.shape[axisOf(op)] &&
      llvm::is_contained(layout.reg, run * strideOf(layout.shape, axisOf(op))))
    run *= 2;
  // Each run of neighbours in a thread is scanned across lanes on its own.
  double runs = elements / run;
  unsigned laneBits = countBases(layout.lane, axis);
  unsigned warps = 1u << countBases(layout.warp, axis);
  double step = combiner.words * (table.shuffle + 1) + combiner.work;

  Price price;
  price.perRun = 2 * elements * combiner.work +
                 runs * (laneBits ? laneBits + 1 : 0) * step;
  if (warps > 1) {
    price.perRun +=
        2 * table.barrier + table.sharedSetup +
        runs * (warps + 1) *
            (combiner.words * table.sharedInstruction + combiner.work);
    price.scratchBytes =
        (uint64_t(runs * combiner.bytes)
         << (layout.warp.size() + countBases(layout.lane, ~axis)));
  }
  return price;
}

Price OnChip::shuffledGather(Operation *op, double shuffles) const {
  // A select keeps or drops what each one brings.
  return {shuffles * wordsIn(elementBytes(op->getOperand(0).getType())) *
          (table.shuffle + table.arithmetic)};
}

Price OnChip::gather(Operation *op, const LinearLayout &source,
                     const LinearLayout &indices) const {
  unsigned axis = axisOf(op);
  if (gathersByShuffles(source, indices, axis))
    return shuffledGather(op, indices.elementsPerThread() << countBases(
                                  source.reg, maskOf(source.shape, axis)));
  // The buffer is row-major, and has no swizzle.
  unsigned bytes = elementBytes(op->getOperand(0).getType());
  auto side = [&](const LinearLayout &layout, unsigned leastConflicts) {
    BufferLayout buffer{.fastestDim = unsigned(layout.shape.size() - 1)};
    return sharedTraffic(
        layout, bytes, 1,
        std::max(leastConflicts, bankConflicts(layout, bytes, 1, buffer,
                                               kernel.target.shared)));
  };
  return {2 * table.barrier + table.sharedSetup + side(source, 1) +
              side(indices, kRandomConflicts),
          tensorBytes(op->getOperand(0))};
}

Price OnChip::conversion(const Layout *from, const Layout *to,
                         unsigned bytes) const {
  if (!from->known || !to->known)
    return {4 * table.barrier};
  Conversion how =
      classifyConversion(from->linear, to->linear, bytes, kernel.target.shared);
  double elements = to->linear.elementsPerThread();
  switch (how.kind) {
  case Conversion::Registers:
    return {elements * bytes / 4 * kRenamedRegister};
  case Conversion::Shuffles: {
    double moved = std::max<double>(elements, from->linear.elementsPerThread());
    double words = moved / how.vector * wordsIn(bytes);
    // Trading a lane bit for a register bit takes a select on each side, and so
    // does packing narrow elements.
    double selects = 2 * (how.exchangedBits + (bytes < 4));
    return {words * (table.shuffle + selects * table.arithmetic) +
            2 * table.warpSync};
  }
  default:
    break;
  }

  double wait = how.kind == Conversion::WarpShared      ? table.warpSync
                : how.kind == Conversion::ClusterShared ? 16 * table.barrier
                                                        : table.barrier;
  if (to->is(Encoding::DotOperand)) {
    // A placeholder must not lure the operand out of its load's order, from
    // which AccelerateMatmul derives the real layouts.
    if (kernel.expectations.matmulsArePlaceholders)
      return {2 * table.barrier + sharedTraffic(from->linear, bytes, 1)};
    // It gets a whole buffer, ordered like its source, and shares its addresses
    // and one of its two barriers with other operands or the pipeliner.
    BufferLayout buffer{.fastestDim = from->linear.contiguousDim(),
                        .isTailored = true};
    return {table.barrier + bufferTraffic(from, bytes, buffer) +
                bufferTraffic(to, bytes, buffer),
            how.scratchBytes * how.rounds, /*holdsOperand=*/true};
  }
  // A side that holds copies reads or writes more, but in longer runs.
  auto side = [&](const Layout *own, const Layout *other) {
    unsigned copies =
        own->linear.elementsPerThread() / other->linear.elementsPerThread();
    return sharedTraffic(
        own->linear, bytes,
        std::max(how.vector,
                 std::min(copies / 2, SharedMemory::kVectorBytes / bytes)));
  };
  // After the first round the warps arrive together, even in a matmul.
  double again = how.kind == Conversion::BlockShared
                     ? std::min(wait, CostTable::of(kernel.target).barrier)
                     : wait;
  return {2 * (wait + (how.rounds - 1) * again) + table.sharedSetup +
              side(from, to) + side(to, from),
          how.scratchBytes};
}

} // namespace triton_ext
