#include "Cost/OnChip.h"

#include "Cost/Parameters.h"
#include "Lowering/Conversion.h"
#include "Lowering/ReverseScans.h"
#include "llvm/ADT/Sequence.h"

namespace triton_ext {

static constexpr InstructionMix kSelect{.all = 1, .halfRate = 1};

static Usage scratch(uint64_t bytes) { return {.sharedBytes = bytes}; }

/// What a reduce or scan moves and computes per element.
struct OnChip::Combiner {
  Combiner(Operation *op, const OnChip &onChip) {
    for (Value operand : op->getOperands()) {
      words += wordsIn(elementBytes(operand.getType()));
      bytes += elementBytes(operand.getType());
    }
    op->walk([&](Operation *inner) { work += onChip.element(inner); });
  }
  unsigned words = 0, bytes = 0;
  Usage work;
};

Usage OnChip::element(Operation *op) const {
  return issued(instructionMixOf(kernel.target, op));
}

Usage OnChip::issued(InstructionMix mix) const {
  return {.instructions = mix.all,
          .halfRate = gpu.halfRateLanes ? mix.halfRate : 0,
          .specials = mix.specials};
}

Usage OnChip::warpSync() const {
  return {.instructions = 1, .waits = gpu.sharedLatency / 2};
}

Usage OnChip::barrier() const { return model::kBarrier; }

Usage OnChip::shuffle() const {
  return model::kShuffle +
         Usage{.wavefronts = kernel.target.lanes / gpu.shuffleLanes *
                             gpu.sharedBytesPerCycle /
                             kernel.target.shared.rowBytes()};
}

Usage OnChip::sharedTraffic(const LinearLayout &layout, unsigned bytes,
                            unsigned vector, unsigned conflicts) const {
  double elements = layout.elementsPerThread();
  double instructions = std::ceil(elements / vector);
  double rows = elements * (1u << countBases(layout.lane)) * bytes /
                kernel.target.shared.rowBytes();
  return {.instructions = instructions * model::kSharedAccess.instructions,
          .wavefronts = std::max(rows, instructions) * conflicts,
          .waits = instructions * model::kSharedAccessGap};
}

Usage OnChip::bufferTraffic(const Layout *layout, unsigned bytes,
                            BufferLayout buffer) const {
  const LinearLayout &linear = layout->linear;
  unsigned vector = std::min(linear.runAlong(buffer.fastestDim),
                             SharedMemory::kVectorBytes / bytes);
  // ldmatrix serves MMA layouts, and can transpose 16-bit elements. Each of its
  // matrices hits the banks like one register of every lane.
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

Usage OnChip::acrossLanes(const Combiner &combiner, double chains,
                          unsigned steps, bool isReduce) const {
  // AMD reduces with DPP moves, which each take a wait state.
  bool staysInRegisters = isReduce && kernel.target.vendor == Target::Amd;
  Usage move = staysInRegisters ? Usage{.instructions = 2} : shuffle();
  Usage usage = chains * steps * (combiner.words * move + combiner.work);
  // The chains overlap, so the warp waits for one of them.
  usage.waits += steps * (2 * (staysInRegisters ? gpu.arithmeticLatency
                                                : gpu.shuffleLatency) +
                          gpu.arithmeticLatency * combiner.work.instructions +
                          gpu.sharedLatency * combiner.work.specials);
  return usage;
}

Usage OnChip::reduce(Operation *op, const LinearLayout &layout) const {
  Combiner combiner(op, *this);
  Basis axis = maskOf(layout.shape, axisOf(op));
  double partials = 1u << countBases(layout.reg, ~axis);
  unsigned laneBits = countBases(layout.lane, axis);
  unsigned warpBits =
      countBases(layout.warp, axis) + countBases(layout.block, axis);

  Usage usage = (layout.elementsPerThread() - partials) * combiner.work +
                acrossLanes(combiner, partials, laneBits + warpBits, true);
  // If every warp repeats the reduce, the barrier that it saves is put back.
  if (!warpBits && layout.warpCopies() > 1 && layout.fillsBlock() &&
      kernel.ordering.hasReplicatedLoads())
    usage += 2 * barrier();
  if (!warpBits)
    return usage;

  // Without idle lanes to gather the warps' results in, it takes two exchanges.
  unsigned idleLanes = layout.lane.size() - countBases(layout.lane, ~axis);
  double exchanges = idleLanes >= warpBits ? 1 : 2;
  // Since 3.8 each operand is exchanged on its own, a vector at a time.
  double rounds = 0;
  for (Value operand : op->getOperands())
    rounds += std::ceil(partials * elementBytes(operand.getType()) /
                        SharedMemory::kVectorBytes);
  // A round waits twice, but the first ones of all operands share a wait.
  double waits =
      kernel.target.host >= k3_8 ? 2 * rounds - op->getNumOperands() + 1 : 2;
  return usage +
         exchanges * (waits * barrier() + model::kSharedSetup +
                      2 * rounds * model::kSharedAccess) +
         scratch(uint64_t(combiner.bytes) << (indexBits(layout.shape) -
                                              llvm::popcount(axis) + warpBits));
}

Usage OnChip::scan(Operation *op, const LinearLayout &layout) const {
  Combiner combiner(op, *this);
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
  unsigned steps = laneBits ? laneBits + 1 : 0;
  unsigned warps = 1u << countBases(layout.warp, axis);

  Usage selects = runs * steps * combiner.words * issued(kSelect);
  Usage usage = 2 * elements * combiner.work + selects +
                acrossLanes(combiner, runs, steps, false);
  if (warps == 1)
    return usage;
  return usage + 2 * barrier() + model::kSharedSetup +
         runs * (warps + 1) *
             (combiner.words * model::kSharedAccess + combiner.work) +
         scratch(uint64_t(runs * combiner.bytes)
                 << (layout.warp.size() + countBases(layout.lane, ~axis)));
}

Usage OnChip::flips(Operation *op, const LinearLayout &layout) const {
  if (!isReverseScan(op))
    return {};
  double words = Combiner(op, *this).words * layout.elementsPerThread();
  // AMD takes the steps within a row of 16 lanes by DPP moves.
  double steps = flipSteps(kernel.target),
         moves = kernel.target.vendor == Target::Amd && steps > 1 ? 4 : 0;
  return 2 *
         (words * ((steps - moves) * shuffle() + Usage{.instructions = moves}) +
          Usage{.waits = (steps - moves) * gpu.shuffleLatency});
}

Usage OnChip::shuffledGather(Operation *op, double shuffles) const {
  // A select keeps or drops what each one brings.
  return shuffles *
         wordsIn(elementBytes(cast<GatherOp>(op).getSrc().getType())) *
         (shuffle() + issued(kSelect));
}

Usage OnChip::gather(Operation *op, const LinearLayout &source,
                     const LinearLayout &indices) const {
  unsigned axis = axisOf(op);
  if (gathersByShuffles(source, indices, axis))
    return shuffledGather(op, indices.elementsPerThread() << countBases(
                                  source.reg, maskOf(source.shape, axis)));
  // The buffer's first dimension is its fastest, and it has no swizzle.
  unsigned bytes = elementBytes(cast<GatherOp>(op).getSrc().getType());
  auto side = [&](const LinearLayout &own, unsigned leastConflicts) {
    LinearLayout layout = own.transposed(llvm::to_vector<4>(
        llvm::reverse(llvm::seq<unsigned>(own.shape.size()))));
    BufferLayout buffer{.fastestDim = unsigned(layout.shape.size() - 1)};
    return sharedTraffic(
        layout, bytes, 1,
        std::max(leastConflicts, bankConflicts(layout, bytes, 1, buffer,
                                               kernel.target.shared)));
  };
  return 2 * barrier() + model::kSharedSetup + side(source, 1) +
         side(indices, model::kRandomConflicts) +
         scratch(tensorBytes(cast<GatherOp>(op).getSrc()));
}

Usage OnChip::conversion(const Layout *from, const Layout *to,
                         unsigned bytes) const {
  if (!from->known || !to->known)
    return 4 * barrier();
  Conversion how =
      classifyConversion(from->linear, to->linear, bytes, kernel.target.shared);
  double elements = to->linear.elementsPerThread();
  if (how.kind == Conversion::Registers)
    return {.instructions = elements * bytes / 4 * model::kRenamedRegister};
  if (how.kind == Conversion::Shuffles) {
    double moved = std::max<double>(elements, from->linear.elementsPerThread());
    // Trading a lane bit for a register bit takes a select on each side, and so
    // does packing narrow elements.
    Usage selects = 2.0 * (how.exchangedBits + (bytes < 4)) * issued(kSelect);
    return moved / how.vector * wordsIn(bytes) * (shuffle() + selects) +
           Usage{.instructions = model::kShuffleSetup,
                 .waits = gpu.shuffleLatency};
  }

  if (to->is(Encoding::DotOperand)) {
    // A placeholder must not pull the operand out of its load's dimension
    // order, from which AccelerateMatmul derives the real layouts.
    if (kernel.expectations.matmulsArePlaceholders)
      return 2 * barrier() + sharedTraffic(from->linear, bytes, 1);
    // It gets a whole buffer, ordered like its source, and shares its addresses
    // and one of its two barriers with other operands or the pipeliner.
    BufferLayout buffer{.fastestDim = from->linear.contiguousDim(),
                        .isTailored = true};
    return barrier() + bufferTraffic(from, bytes, buffer) +
           bufferTraffic(to, bytes, buffer) +
           scratch(how.scratchBytes * how.rounds);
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
  Usage wait = how.kind == Conversion::WarpShared ? warpSync()
               : how.kind == Conversion::ClusterShared
                   ? model::kClusterBarriers * barrier()
                   : barrier();
  Usage packing{.instructions =
                    bytes > 1
                        ? 0
                        : model::kPackingInstructions *
                              (elements + from->linear.elementsPerThread())};
  Usage reuse =
      (how.kind == Conversion::WarpShared ? model::kScratchReuseShare : 0) *
      barrier();
  return 2 * how.rounds * wait + reuse + model::kSharedSetup + packing +
         side(from, to) + side(to, from) + scratch(how.scratchBytes);
}

} // namespace triton_ext
