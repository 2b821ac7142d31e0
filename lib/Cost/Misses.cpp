#include "Cost/Misses.h"

#include "Cost/Masks.h"
#include "Cost/Parameters.h"
#include "Fetch/WaitingLoop.h"

namespace triton_ext {
namespace {

/// What a block has read of one array, in bytes.
struct Reading {
  double all = 0;
  /// What it had read when it last reduced across threads, and has not read
  /// again since.
  double mayRepeat = 0;
};

/// Other blocks read a matmul's tiles and a short vector too, and update the
/// same totals.
bool isSharedWithOtherBlocks(const Kernel &kernel, Operation *op,
                             const LinearLayout &layout) {
  return isAtomic(op) ||
         (infoOf(op).global == Effect::Reads &&
          (kernel.expectations.hasMatmul || !layout.fillsBlock()));
}

/// The values that differ between blocks. It is empty if nothing tells them
/// apart.
SetVector<Value> valuesOfOneBlock(const Kernel &kernel) {
  SmallVector<Value> roots;
  for (Operation *op : opsInOrder(kernel.module))
    if (isProgramId(op) || (isAtomic(op) && !op->use_empty()))
      llvm::append_range(roots, op->getResults());
  if (roots.empty())
    return {};
  // The slice does not follow control, so a loop's counter and a branch's
  // results are taken to differ unless they plainly cannot.
  for (Operation *op : opsInOrder(kernel.module))
    if (auto loop = dyn_cast<ForOp>(op);
        loop && !constantOf(loop.getLowerBound()))
      roots.push_back(loop.getInductionVar());
    else if (kindOf(op) == OpKind::If)
      llvm::append_range(roots, op->getResults());
  return forwardSlice(roots, kernel.flow, [](OpOperand &use) {
    // A mask or a stored value moves no address.
    return !isAccess(use.getOwner()) || use.getOperandNumber() == 0;
  });
}

bool reducesAcrossThreads(Kernel &kernel, Operation *op) {
  auto reduce = dyn_cast<ReduceOp>(op);
  const Layout *in = reduce ? kernel.layouts.of(reduce.getSrc()) : nullptr;
  return in && in->known &&
         (countBases(in->linear.lane, reduce.getAxisBits()) ||
          countBases(in->linear.warp, reduce.getAxisBits()));
}

double distinctBytes(const Kernel &kernel, const AddressOperands &address) {
  return std::ldexp(address.elementBytes,
                    llvm::popcount(kernel.axes.varyingBits(address.tensor)));
}

} // namespace

Misses::Misses(Kernel &kernel, Frequencies &frequencies)
    : gpu(*kernel.target.gpu) {
  double cachedBytes =
      model::kCachedBytesPerThread * kernel.target.warps * kernel.target.lanes;
  llvm::SmallDenseMap<int, Reading> arrays;
  SetVector<Value> ofOneBlock = valuesOfOneBlock(kernel);
  double readBefore = 0;
  bool hasReduced = false;
  for (Operation *op : opsInOrder(kernel.module)) {
    // A norm or a softmax reads its row again once it has the statistics.
    if (hasReduced && !loopDepthOf(op)) {
      hasReduced = false;
      readBefore = 0;
      for (auto &[base, reading] : arrays)
        readBefore += reading.mayRepeat = reading.all;
    }
    hasReduced |= reducesAcrossThreads(kernel, op);

    AddressOperands address = addressOperandsOf(op);
    const Layout *layout =
        address ? kernel.layouts.of(address.tensor) : nullptr;
    if (!layout || !layout->known ||
        isSharedWithOtherBlocks(kernel, op, layout->linear))
      continue;
    if (op->hasAttr(kPrologueAttribute)) {
      byAccess[op] = {.latency = gpu.memoryLatency};
      continue;
    }
    // Such as a norm's weights.
    if (infoOf(op).global == Effect::Reads && !ofOneBlock.empty() &&
        !ofOneBlock.contains(address.tensor) &&
        !ofOneBlock.contains(address.base)) {
      byAccess[op] = {.latency = gpu.l2Latency, .isReadByAllBlocks = true};
      continue;
    }
    double active = address.mask ? activeShareOf(address.mask) : 1, hits = 0;
    const llvm::SmallBitVector &bases =
        kernel.addresses.bases(address.base ? address.base : address.tensor);
    double bytes = active * distinctBytes(kernel, address) *
                   frequencies.of(op->getBlock());
    compulsory += bytes;
    if (infoOf(op).global == Effect::Reads && bases.count() == 1 && bytes > 0) {
      Reading &reading = arrays[bases.find_first()];
      double again = std::min(bytes, reading.mayRepeat);
      reading.mayRepeat -= again;
      reading.all += bytes - again;
      compulsory -= again;
      hits = again / bytes * std::clamp(2 - readBefore / cachedBytes, 0.0, 1.0);
    }
    byAccess[op] = {active * (1 - hits),
                    std::lerp(gpu.memoryLatency, gpu.l2Latency, hits)};
  }
}

double Misses::latencyOf(Operation *access) const {
  double latency = byAccess.lookup(access).latency;
  return latency ? latency : model::kSharedLoadLatency * gpu.memoryLatency;
}

} // namespace triton_ext
