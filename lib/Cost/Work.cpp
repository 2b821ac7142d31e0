#include "Cost/Work.h"

#include "Cost/Parameters.h"
#include "Cost/Registers.h"
#include "Cost/Traffic.h"
#include "IR/Memory.h"
#include "Lowering/Instructions.h"

#include <numeric>

namespace triton_ext {

static Value firstBufferOf(Operation *op) {
  auto buffer = llvm::find_if(op->getOperands(), isBuffer);
  return buffer == op->operand_end() ? Value() : *buffer;
}

/// A run of writes to buffers waits for earlier readers, and later ones for it.
static unsigned barriersAround(Operation *write) {
  auto neighbour = [&](Operation *(*step)(Operation *)) {
    Operation *op = step(write);
    while (op && kindOf(op) != OpKind::LocalWrite &&
           kindOf(op) != OpKind::LocalLoad && !isMatmul(op))
      op = step(op);
    return op;
  };
  Operation *last = neighbour([](Operation *op) { return op->getPrevNode(); }),
            *next = neighbour([](Operation *op) { return op->getNextNode(); });
  bool followsRead = last ? kindOf(last) != OpKind::LocalWrite
                          : repeats(*write->getParentRegion());
  return followsRead + (!next || kindOf(next) != OpKind::LocalWrite);
}

Usage Work::repeated(Usage usage, double frequency) const {
  // In a loop, scratch comes on top of the pipeliner's buffers; after it, it
  // reuses their bytes.
  if (usage.sharedBytes && frequency > 1)
    usage.sharedBytes += kernel.expectations.residentBytes;
  return frequency * usage;
}

Usage Work::copies(const Layout *layout, unsigned bytes) const {
  const LinearLayout &linear = layout->linear;
  double held = linear.elementsPerThread();
  double needed = std::max(held / linear.threadCopies(), 1.0);
  return {.registers = (held - needed) * wordsIn(bytes)};
}

Usage Work::access(Operation *op, const LinearLayout &layout) {
  const Gpu &gpu = *kernel.target.gpu;
  Traffic traffic = trafficOf(kernel, op, layout);
  bool reads = infoOf(op).global == Effect::Reads;
  double again = traffic.sectors - traffic.leastSectors;
  double transfers = traffic.sectors * kSectorBytes / gpu.l1BytesPerCycle;
  Usage usage{
      .instructions = traffic.instructions * model::kAccessInstructions,
      .requests = reads
                      ? std::max(traffic.cacheLines, transfers)
                      : traffic.cacheLines + model::kWriteSlowdown * transfers,
      .sectors = traffic.leastSectors + again * (reads ? model::kRefetchedShare
                                                       : model::kMergingPasses),
      .bytes = misses.shareOf(op) * traffic.bytes,
      .accesses = traffic.instructions};
  if (misses.isReadByAllBlocks(op))
    usage.sectors -= (1 - model::kRefetchedShare) * traffic.leastSectors;
  if (isAccess(op))
    usage += kernel.ordering.addedBarriers(op, layout) * onChip.barrier();
  if (!isAtomic(op))
    return usage;

  // Atomics bypass L1, a sector at a time.
  usage.atomics = traffic.sectors;
  usage.sectors = 0;
  usage.requests = model::kWriteSlowdown * transfers;
  // Each instruction waits for those before it, or holds up those after.
  if (ordersMemory(op))
    usage.waits += traffic.instructions * gpu.l2Latency;
  // One thread does the atomic, and broadcasts the result through shared
  // memory.
  if (!op->use_empty() && layout.threadCopies() > 1)
    usage += 2 * (onChip.barrier() +
                  onChip.sharedTraffic(layout,
                                       addressOperandsOf(op).elementBytes, 1));
  return usage;
}

Usage Work::matmul(Operation *op) {
  if (op->getNumOperands() < 2)
    return {};
  auto shapeOfOperand = [&](unsigned index) {
    Value operand = op->getOperand(index);
    return isBuffer(operand) ? bufferShapeOf(operand) : Shape(shapeOf(operand));
  };
  Shape left = shapeOfOperand(0), right = shapeOfOperand(1);
  if (left.empty() || right.empty() || llvm::is_contained(left, 0))
    return {};
  Value operand = op->getOperand(0);
  double elements =
      std::reduce(left.begin(), left.end(), 1.0, std::multiplies());
  double fmas = elements * right.back() / kernel.target.warps;
  const Layout *result =
      op->getNumResults() ? kernel.layouts.ofResult(op) : nullptr;
  if (result && result->is(Encoding::Blocked) &&
      !kernel.expectations.matmulsArePlaceholders)
    return {.instructions = fmas / kernel.target.lanes};

  // The matrix units take half as long for elements of half the width.
  double bytes =
      isBuffer(operand) ? nominalBytes(operand) : tensorBytes(operand);
  Usage usage{.products = fmas * bytes / elements / 2};
  for (Value buffer : op->getOperands().take_front(2))
    if (spaceOf(buffer) == Space::Shared)
      usage.wavefronts += double(nominalBytes(buffer)) /
                          kernel.target.shared.rowBytes() / kernel.target.warps;
  return usage;
}

Usage Work::arithmetic(Operation *op, const LinearLayout &layout) const {
  auto distinct = [&](Value value) {
    return computedElements(kernel, value, layout);
  };
  Value result = op->getResult(0);
  bool folds = graph.isCheap(result) &&
               (kindOf(op) == OpKind::MakeRange ||
                llvm::is_contained({Arithmetic::Add, Arithmetic::AddPointer},
                                   arithmeticOf(op)));
  Usage usage = (folds ? model::kUnfoldedShare : 1) * distinct(result) *
                onChip.element(op);
  if (InstructionMix reciprocal = reciprocalMixOf(kernel.target, op);
      reciprocal.all)
    usage += std::min(distinct(op->getOperand(1)) - distinct(result), 0.0) *
             onChip.issued(reciprocal);
  return usage;
}

Usage Work::once(Operation *op, Choice choice, bool isSource) {
  const LinearLayout &layout = choice.in->linear;
  switch (kindOf(op)) {
  case OpKind::Load:
  case OpKind::Store:
  case OpKind::Atomic:
    return addressOperandsOf(op) ? access(op, layout) : Usage();
  case OpKind::Reduce:
    return onChip.reduce(op, layout);
  case OpKind::Scan:
    return onChip.scan(op, layout);
  case OpKind::Gather:
  case OpKind::Histogram:
    return onChip.sharedTraffic(
        layout,
        elementBytes(
            (isSource ? op->getOperand(0) : op->getResult(0)).getType()),
        1);
  case OpKind::LocalLoad:
  case OpKind::LocalWrite: {
    bool reads = kindOf(op) == OpKind::LocalLoad;
    Value tensor = reads ? op->getResult(0) : op->getOperand(0);
    Value buffer = reads                 ? op->getOperand(0)
                   : op->getNumResults() ? op->getResult(0)
                                         : op->getOperands().back();
    // A convert between one matmul and the next one's buffer makes both wait.
    bool detour = !reads && kernel.expectations.followsMatmul(tensor) &&
                  choice.in->is(Encoding::Blocked);
    return onChip.bufferTraffic(choice.in, elementBytes(tensor.getType()),
                                bufferLayoutOf(buffer, layout.shape.size())) +
           detour * onChip.barrier();
  }
  case OpKind::Upcast:
    return {.instructions = model::kUpcastInstructions *
                            choice.out->linear.elementsPerThread()};
  case OpKind::Assert:
    return {.instructions = double(layout.elementsPerThread())};
  default:
    return instructionsPerElement(op) ? arithmetic(op, layout) : Usage();
  }
}

Usage Work::op(Operation *op, Choice choice, bool isSource) {
  return repeated(once(op, choice, isSource), frequencies.of(op->getBlock()));
}

Usage Work::onceInCurrentLayouts(Operation *op) {
  OpKind kind = kindOf(op);
  if (kind == OpKind::Barrier)
    return onChip.barrier();
  if (kind == OpKind::Yield && isa<ForOp>(op->getParentOp()))
    return onChip.issued(model::kLoopStep);
  if (isMatmul(op))
    return matmul(op);
  if (AddressOperands address = addressOperandsOf(op)) {
    const Layout *layout = kernel.layouts.of(address.tensor);
    if (!layout->known)
      return {};
    Usage usage = access(op, layout->linear);
    if (Value buffer = firstBufferOf(op))
      usage +=
          onChip.bufferTraffic(layout, address.elementBytes,
                               bufferLayoutOf(buffer, layout->shape().size()));
    return usage;
  }

  auto operands = llvm::filter_to_vector(op->getOperands(), isTensor);
  auto results = llvm::filter_to_vector(ValueRange(op->getResults()), isTensor);
  if (kind == OpKind::Unknown || kind > OpKind::Barrier)
    return {};
  // A combiner's ops are counted with its reduce or scan.
  if (operands.empty() && results.empty())
    return isa<ReduceOrScanOp>(op->getParentOp()) ? Usage()
                                                  : onChip.element(op);
  Value in = operands.empty() ? results.front() : operands.front();
  Value out = results.empty() ? in : results.front();
  Choice present{kernel.layouts.of(in), kernel.layouts.of(out)};
  if (kind == OpKind::Convert)
    return onChip.conversion(present.in, present.out,
                             elementBytes(out.getType()));
  if (!present.in->known || !present.out->known)
    return {};
  if (kind == OpKind::Gather)
    return onChip.gather(op, present.in->linear, present.out->linear);
  Usage usage = once(op, present, /*isSource=*/kind == OpKind::Histogram);
  usage += onChip.flips(op, present.in->linear);
  return kind == OpKind::LocalWrite
             ? usage + barriersAround(op) * onChip.barrier()
             : usage;
}

Usage Work::inCurrentLayouts(Operation *op) {
  return repeated(onceInCurrentLayouts(op), frequencies.of(op->getBlock()));
}

bool Work::prefersCurrentLayouts(Operation *op,
                                 function_ref<double(const Usage &)> price) {
  const Layout *source = kernel.layouts.ofSource(op),
               *indices = kernel.layouts.ofResult(op);
  if (!source->known || !indices->known || !source->linear.block.empty() ||
      !fitsBuffer(cast<GatherOp>(op).getSrc()))
    return false;
  double shuffles =
      shufflesOnceTiled(source->linear, indices->linear, axisOf(op));
  return price(inCurrentLayouts(op)) <
         price(frequencies.of(op->getBlock()) *
               onChip.shuffledGather(op, shuffles));
}

} // namespace triton_ext
