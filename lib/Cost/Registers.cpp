#include "Cost/Registers.h"

#include "Cost/Parameters.h"
#include "Cost/Time.h"
#include "Lowering/Conversion.h"
#include "Lowering/Instructions.h"

#include <numeric>

namespace triton_ext {

/// Whether each element of the result comes from elements of the same thread,
/// so that it can be made just when it is needed.
static bool isLocal(Operation *op, LayoutOf layoutOf) {
  using enum OpKind;
  if (kindOf(op) == Convert)
    return sameThreads(layoutOf(op->getOperand(0)), layoutOf(op->getResult(0)));
  return llvm::is_contained({Elementwise, ExpandDims, Broadcast, Reshape, Trans,
                             Join, Split, Cat, Upcast, MakeRange},
                            kindOf(op));
}

double computedElements(const Kernel &kernel, Value value,
                        const LinearLayout &layout) {
  Basis differing = kernel.axes.varyingBits(value);
  for (auto [dim, axis] : llvm::enumerate(kernel.axes.of(value)))
    differing &= ~((axis.contiguity - 1) * strideOf(layout.shape, dim));
  return 1u << countBases(layout.reg, differing);
}

static double registersOf(const Graph &graph, Value value,
                          const Layout *layout) {
  if (!layout->known)
    return 0;
  const AxisInfo &axes = graph.kernel.axes;
  Basis differing = axes.varyingBits(value);
  Type element = getElementTypeOrSelf(value);
  double words = elementBytes(value.getType()) / 4.0;
  if (!differing)
    return 0;
  if (element.isInteger(1))
    return model::kPredicateShare *
           (1u << countBases(layout->linear.reg, differing));
  double count = computedElements(graph.kernel, value, layout->linear);
  if (graph.isCheap(value) || holdsPointers(value.getType()))
    return model::kIndexShare * count * words;
  // Narrow elements share a register only if they came as a vector.
  Operation *op = value.getDefiningOp();
  if (AddressOperands address = op ? addressOperandsOf(op) : AddressOperands();
      address && words < 1) {
    unsigned dim = layout->linear.contiguousDim();
    words = std::max(words, 1.0 / std::min(layout->linear.runAlong(dim),
                                           axes.maxVector(op, dim)));
  }
  return count * words;
}

bool isSynchronizationPoint(const Kernel &kernel, Operation *op,
                            LayoutOf layoutOf) {
  using enum OpKind;
  OpKind kind = kindOf(op);
  if (auto reduce = dyn_cast<ReduceOrScanOp>(op)) {
    const Layout *in = layoutOf(reduce.getSrc());
    return !in->known || countBases(in->linear.warp, reduce.getAxisBits());
  }
  if (kind != Convert)
    return llvm::is_contained(
               {Barrier, For, While, If, Call, Gather, Histogram, LocalWrite},
               kind) ||
           waitsForBlock(op);
  const Layout *in = layoutOf(op->getOperand(0)),
               *out = layoutOf(op->getResult(0));
  return !in->known || !out->known ||
         classifyConversion(in->linear, out->linear,
                            elementBytes(op->getResult(0).getType()),
                            kernel.target.shared)
                 .kind > Conversion::Shuffles;
}

Registers::Registers(const Graph &graph, Frequencies &frequencies,
                     LayoutOf layoutOf) {
  Kernel &kernel = graph.kernel;
  // By position: the op, and the last synchronization or write at or before it.
  std::vector<Operation *> ops;
  std::vector<unsigned> lastFence;
  std::vector<Value> values;
  kernel.module.walk([&](Operation *op, const WalkStage &stage) {
    auto advance = [&](bool isFence) {
      lastFence.push_back(isFence || ops.empty() ? ops.size()
                                                 : lastFence.back());
      ops.push_back(op);
      return ops.size() - 1;
    };
    if (stage.isBeforeAllRegions())
      extents[op].first = advance(kindOf(op) == OpKind::Func);
    if (stage.isBeforeAllRegions() && op->getNumRegions() && !isComputation(op))
      lastFence.back() = ops.size() - 1;
    if (!stage.isAfterAllRegions()) {
      for (Block &block : op->getRegion(stage.getNextRegion()))
        llvm::append_range(values, block.getArguments());
      return;
    }
    extents[op].second =
        advance(isSynchronizationPoint(kernel, op, layoutOf) || isMatmul(op) ||
                globalEffectOf(op) == Effect::Writes);
    llvm::append_range(values, op->getResults());
  });

  live.resize(ops.size() + 1);
  // The positions at which a local op really reads its operands. Users are
  // visited first.
  DenseMap<Operation *, std::pair<unsigned, unsigned>> reads;
  for (Value value : llvm::reverse(values)) {
    if (!isTensor(value) || value.use_empty())
      continue;
    Region *home = value.getParentRegion();
    Operation *op = value.getDefiningOp();
    unsigned first =
        op ? extents[op].second : extents[home->getParentOp()].first;
    unsigned firstUse = ops.size() - 1, lastUse = first;
    for (Operation *user : value.getUsers()) {
      // A use within a loop or branch keeps it to the end of that.
      Operation *outer = home->findAncestorOpInRegion(*user);
      auto [from, to] = extents.lookup(outer);
      if (outer == user)
        std::tie(from, to) = reads.lookup_or(user, std::pair(from, from));
      firstUse = std::min(firstUse, std::max(from, first));
      lastUse = std::max(lastUse, to);
    }
    if (op && isLocal(op, layoutOf)) {
      if (!instructionsPerElement(op) && op->getNumResults() == 1) {
        reads[op] = {firstUse, lastUse};
        continue;
      }
      if (lastFence[firstUse] < first ||
          (graph.isCheap(value) && home == ops[firstUse]->getParentRegion())) {
        first = std::min(firstUse, lastUse);
        reads[op] = {first, first};
      }
    } else if (op && infoOf(op).global == Effect::Reads) {
      first = lastFence[first];
    }
    double registers = registersOf(graph, value, layoutOf(value));
    live[first] += registers;
    live[lastUse] -= registers;
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  for (double &registers : live)
    registers += model::kScalarRegisters;
  worst = std::max_element(live.begin(), live.end() - 1) - live.begin();

  // A loop that comes close to a peak outside it spills too.
  double tight = std::min(Machine(kernel.target).registerLimit(),
                          model::kTightShare * peak());
  for (auto [op, registers] : llvm::zip(ops, live))
    if (registers > tight)
      frequency =
          std::max(frequency, frequencies.of(op->getBlock()) *
                                  (registers - tight) / (peak() - tight));
}

} // namespace triton_ext
