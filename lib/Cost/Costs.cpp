#include "Cost/Costs.h"

#include "Graph/Tilings.h"
#include "IR/Memory.h"
#include "IR/Ops.h"
#include "Lowering/Gathers.h"

namespace triton_ext {
namespace {

/// Outweighs any real cost; for what would not fit or may not lower.
constexpr double kProhibitive = 1e9;
/// A convert that emits nothing still hides patterns from later passes.
constexpr double kRespelling = 0.05;
/// Scratch up to this size leaves room for as many blocks as registers do. Each
/// byte past it costs this many times more.
constexpr uint64_t kHarmlessScratchBytes = 16 << 10;
constexpr double kCrowdingFactor = 16;
/// A load that hits the first cache holds up no other requests.
constexpr double kCachedLoadShare = 0.25;
/// Most sums in index arithmetic become immediate offsets.
constexpr double kFoldedShare = 0.35;
/// How many barriers take as long as a load that nothing hides.
constexpr double kExposedLoadBarriers = 4;
/// For each element that an upcast gives.
constexpr double kUpcastInstructions = 2;
/// Two cache lines.
constexpr double kShortVectorSectors = 8;

/// Only the largest buffers decide whether a kernel fits.
double frugalCost(double bytes) { return bytes * bytes / 1024; }

/// A load of fewer elements than there are threads stays in the first cache.
bool isCachedLoad(Operation *op, const LinearLayout &layout) {
  return globalEffectOf(op) == Effect::Reads && !layout.fillsBlock();
}

/// Whether `op` is a load that the pipeliner has made asynchronous.
bool copiesToBuffer(Operation *op) {
  return infoOf(op).global == Effect::Reads && roleOf(op) == Role::Write &&
         op->getNumOperands() > 1 && isTensor(op->getOperand(0)) &&
         holdsPointers(op->getOperand(0).getType()) &&
         isBuffer(op->getOperand(1)) &&
         (!maskOf(op) || shapeOf(maskOf(op)) == shapeOf(op->getOperand(0)));
}

} // namespace

Costs::Costs(Kernel &kernel, const Graph &graph,
             DenseSet<const Layout *> operandLayouts, bool frugal)
    : kernel(kernel), graph(graph), table(CostTable::of(kernel.target)),
      onChip(kernel, table), pressure(graph),
      operandLayouts(std::move(operandLayouts)), frugal(frugal) {
  if (kernel.expectations.hasMatmul)
    table.barrier = table.matmulBarrier;
  if (integerOf(kernel.module, "ttg.num-warps") == 1)
    table.barrier = table.loneBarrier;
}

double Costs::total(Price price, double frequency) const {
  double cost = price.perRun * frequency + price.once;
  if (!price.scratchBytes)
    return cost;
  if (frugal)
    return cost + frugalCost(price.scratchBytes);
  // In a matmul's loop, scratch comes on top of the operands' buffers; after
  // it, it reuses their bytes.
  uint64_t limit = kernel.target.sharedLimit, harmless = kHarmlessScratchBytes;
  uint64_t resident = kernel.expectations.residentBytes;
  if (kernel.expectations.hasMatmul)
    harmless = frequency > 1 ? harmless - std::min(harmless, resident) : limit;
  if (price.scratchBytes + (frequency > 1 ? resident : 0) > limit)
    cost += kProhibitive * price.scratchBytes / limit;
  double crowding = price.scratchBytes - std::min(price.scratchBytes, harmless);
  // Fewer resident blocks slow all the work down, but a matmul's operands need
  // a buffer one way or another.
  if (!price.holdsOperand)
    crowding *= frequency;
  return cost + (price.scratchBytes + kCrowdingFactor * crowding) / 1024 *
                    table.scratchKibibyte;
}

double Costs::registers(const Layout *layout, unsigned bytes) const {
  const LinearLayout &linear = layout->linear;
  double held = linear.elementsPerThread();
  double needed = std::max(held / linear.threadCopies(), 1.0);
  return (held - needed) * wordsIn(bytes) * table.extraRegister;
}

Traffic Costs::presentTraffic(Operation *access) {
  auto [entry, isNew] = presentTraffics.try_emplace(access);
  const Layout *present = kernel.layouts.of(access->getOperand(0));
  if (isNew && present->known) {
    Traffic &traffic = entry->second =
        trafficOf(kernel, access, present->linear);
    // An earlier call may have spent the budget on narrower vectors already.
    traffic.instructions = std::min(
        traffic.instructions,
        trafficOf(kernel, access, coalescedTiling(kernel, access, ~0u)->linear)
            .instructions);
  }
  return entry->second;
}

Traffic Costs::excessTraffic(Operation *access, const LinearLayout &layout) {
  Traffic used = trafficOf(kernel, access, layout),
          least = presentTraffic(access);
  // Neither a warp's own copy of a short vector, nor its own sector for a few
  // results, is worth a barrier to avoid.
  if (isCachedLoad(access, layout))
    return {};
  double instructions = std::max(used.instructions - least.instructions, 0.0);
  if (kindOf(access) == OpKind::Load && used.sectors <= kShortVectorSectors)
    return {instructions};
  return {instructions,
          std::max(used.cacheLines - std::max(least.cacheLines, 1.0), 0.0),
          std::max(used.sectors - std::max(least.sectors, 1.0), 0.0)};
}

void Costs::setSurcharge(double Traffic::*count, double surcharge) {
  surcharges.*count = surcharge;
  rebuilds.clear();
}

Price Costs::access(Operation *op, const LinearLayout &layout) {
  Traffic used = trafficOf(kernel, op, layout);
  Traffic excess = excessTraffic(op, layout), present = presentTraffic(op);
  // What the present layout touches twice mostly meets in a cache, so touching
  // less than it does saves less than it seems.
  for (auto count : {&Traffic::cacheLines, &Traffic::sectors})
    used.*count +=
        kRefetchHitRate * std::max(present.*count - used.*count, 0.0);
  for (auto count : kTrafficCounts)
    used.*count += surcharges.*count * excess.*count;
  OpKind kind = kindOf(op);
  unsigned bytes = pointeeBytes(op->getOperand(0).getType());

  Price price;
  price.perRun = globalEffectOf(op) == Effect::Reads
                     ? used.instructions * table.loadInstruction +
                           used.cacheLines * table.loadLine +
                           used.sectors * table.loadSector
                     : used.instructions * table.storeInstruction +
                           used.cacheLines * table.storeLine +
                           used.sectors * table.storeSector;
  if (ordersMemory(op))
    price.perRun += used.instructions * table.fence;
  if (isCachedLoad(op, layout))
    price.perRun *= kCachedLoadShare;
  price.perRun += kernel.ordering.addedBarriers(op, layout) * table.barrier;
  // The one thread that acts tells the others through shared memory.
  if (kind == OpKind::Atomic && !op->use_empty() && layout.threadCopies() > 1)
    price.perRun +=
        2 * (table.barrier + onChip.sharedTraffic(layout, bytes, 1));
  return price;
}

Price Costs::op(Operation *op, Choice choice, bool isSource) {
  const LinearLayout &layout = choice.in->linear;
  switch (kindOf(op)) {
  case OpKind::Load:
  case OpKind::Store:
  case OpKind::Atomic:
    return access(op, layout);
  case OpKind::Reduce:
  case OpKind::Scan: {
    Price price = kindOf(op) == OpKind::Reduce ? onChip.reduce(op, layout)
                                               : onChip.scan(op, layout);
    // Without a barrier the assembler finishes one row before it starts the
    // next. Across one, every row is live.
    if (price.scratchBytes)
      price.perRun += pressure.overflowAt(op) * table.spilledRegister;
    return price;
  }
  case OpKind::Gather:
  case OpKind::Histogram:
    return {onChip.sharedTraffic(
        layout,
        elementBytes(
            (isSource ? op->getOperand(0) : op->getResult(0)).getType()),
        1)};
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
    return {onChip.bufferTraffic(choice.in, elementBytes(tensor.getType()),
                                 bufferLayoutOf(buffer, layout.shape.size())) +
            detour * table.barrier};
  }
  case OpKind::Upcast:
    return {kUpcastInstructions * table.arithmetic *
            choice.out->linear.elementsPerThread()};
  case OpKind::Assert:
    return {double(layout.elementsPerThread())};
  default:
    if (!op->getNumResults())
      return {};
    // LLVM merges the copies of an element along an axis where it is constant.
    Basis varying = kernel.axes.varyingBits(op->getResult(0));

    bool folds = graph.isCheap(op->getResult(0)) &&
                 (kindOf(op) == OpKind::MakeRange ||
                  llvm::is_contained({Arithmetic::Add, Arithmetic::AddPointer},
                                     arithmeticOf(op)));
    return {(folds ? kFoldedShare : 1) * table.perElement(op) *
            (1u << countBases(layout.reg, varying))};
  }
}

double Costs::variable(const Variable &variable, Choice choice) {
  double cost = 0;
  for (Operation *member : variable.ops)
    cost += total(op(member, choice, variable.isSource),
                  frequencies.of(member->getBlock()));
  // Loaded and carried values are the ones that live long.
  for (Value output : variable.outputs)
    if (variable.merge || !isComputation(variable.op()))
      cost += registers(choice.out, elementBytes(output.getType()));
  return cost;
}

bool Costs::gathersBestAsItStands(Operation *op) {
  const Layout *source = kernel.layouts.of(op->getOperand(0)),
               *indices = kernel.layouts.of(op->getResult(0));
  if (!source->known || !indices->known || !source->linear.block.empty() ||
      !fitsBuffer(op->getOperand(0)))
    return false;
  double shuffles =
      shufflesOnceTiled(source->linear, indices->linear, axisOf(op));
  return asItStands(op) < total(onChip.shuffledGather(op, shuffles),
                                frequencies.of(op->getBlock()));
}

double Costs::asItStands(Operation *next) {
  OpKind kind = kindOf(next);
  auto operands = llvm::filter_to_vector(next->getOperands(), isTensor);
  auto results =
      llvm::filter_to_vector(ValueRange(next->getResults()), isTensor);
  double frequency = frequencies.of(next->getBlock());
  if (kind == OpKind::Barrier)
    return frequency * table.barrier;
  if (copiesToBuffer(next)) {
    const Layout *layout = kernel.layouts.of(next->getOperand(0));
    if (!layout->known)
      return 0;
    return total(access(next, layout->linear), frequency) +
           frequency *
               onChip.bufferTraffic(
                   layout, pointeeBytes(next->getOperand(0).getType()),
                   bufferLayoutOf(next->getOperand(1), layout->shape().size()));
  }
  if (kind == OpKind::Unknown || kind > OpKind::Barrier ||
      (operands.empty() && results.empty()))
    return 0;

  Value in = operands.empty() ? results.front() : operands.front();
  Value out = results.empty() ? in : results.front();
  Choice present{kernel.layouts.of(in), kernel.layouts.of(out)};
  unsigned bytes = elementBytes(out.getType());
  if (kind == OpKind::Convert)
    return total(onChip.conversion(present.in, present.out, bytes), frequency);
  if (!present.in->known || !present.out->known)
    return 0;
  if (kind == OpKind::Gather)
    return total(onChip.gather(next, present.in->linear, present.out->linear),
                 frequency);
  Price price = op(next, present, /*isSource=*/kind == OpKind::Histogram);
  // Whoever reads the buffer waits for the warps that wrote it.
  if (kind == OpKind::LocalWrite)
    price.perRun += table.barrier;
  if (!isComputation(next) && !results.empty())
    price.once += registers(present.out, bytes);
  return total(price, frequency);
}

double Costs::rebuild(Value value, const Layout *layout) {
  if (auto known = rebuilds.find({value, layout}); known != rebuilds.end())
    return known->second;
  if (auto carried = dyn_cast<BlockArgument>(value)) {
    // Its next value is made from itself, which costs nothing more.
    rebuilds[{value, layout}] = 0;
    double cost = layout->known ? layout->linear.elementsPerThread() *
                                      wordsIn(elementBytes(value.getType())) *
                                      table.extraRegister
                                : kProhibitive;
    for (OpOperand *source : sourcesOf(carried))
      cost += rebuild(stripConverts(source->get()), layout);
    return rebuilds[{value, layout}] = cost;
  }
  Operation *producer = value.getDefiningOp();
  std::optional<Choice> choice =
      chooseByResult(kernel.layouts, producer, layout);
  double cost = kProhibitive;
  if (choice && layout->known && choice->in->known) {
    cost = total(op(producer, *choice, false),
                 frequencies.of(producer->getBlock()));

    for (Value operand : producer->getOperands())
      if (isTensor(operand)) {
        // Index arithmetic is shared by users that mostly agree on a layout.
        Value source = stripConverts(operand);
        cost += rebuild(source, choice->in) /
                (graph.isCheap(source) ? graph.fanOut(source) : 1);
      }
  }
  return rebuilds[{value, layout}] = cost;
}

double Costs::convert(Value value, const Layout *from, const Layout *to,
                      double frequency) {
  if (from == to)
    return 0;
  unsigned bytes = elementBytes(value.getType());
  bool known = from->known && to->known;
  auto [entry, isNew] =
      conversions[llvm::Log2_32(bytes)].try_emplace({from, to});
  if (isNew) {
    entry->second = onChip.conversion(from, to, bytes);
    // A matmul's operands are copied whoever holds them.
    if (known && !operandLayouts.contains(to))
      entry->second.once =
          std::max(registers(to, bytes) - registers(from, bytes), 0.0);
  }
  double cost = total(entry->second, frequency) + kRespelling;
  if (!known || !kernel.expectations.isStaged(value))
    return cost;
  bool asOperand = operandLayouts.contains(to);
  bool isNvidia = kernel.target.vendor == Target::Nvidia;
  if (!asOperand && !isNvidia)
    return cost;
  // On NVIDIA the copy into the buffer happens anyway, and by itself.
  unsigned dim = from->linear.contiguousDim();
  // The pipeliner swizzles it only for a matmul's operand.
  BufferLayout buffer{.fastestDim = dim,
                      .isTailored = !isNvidia || to->is(Encoding::DotOperand)};
  double fill = isNvidia ? 0 : onChip.bufferTraffic(from, bytes, buffer);
  // But a layout that only resembles an operand's imposes its own order on the
  // buffer, and then the load is narrowed or not pipelined at all.
  bool resembles =
      to->is(Encoding::NvidiaMma) ||
      (asOperand && to->encoding->unsliced().kind != Encoding::DotOperand);
  if (isNvidia && resembles && to->linear.contiguousDim() != dim)
    return frugal ? 0 : cost + frequency * kExposedLoadBarriers * table.barrier;
  if (frugal && !isNvidia)
    return frugalCost(2 * tensorBytes(value));
  Price staged{fill + onChip.bufferTraffic(to, bytes, buffer),
               isNvidia ? 0 : tensorBytes(value), /*holdsOperand=*/true};
  // NVIDIA's convert is folded into the read, for better or worse.
  return isNvidia ? total(staged, frequency)
                  : std::min(cost, total(staged, frequency));
}

double Costs::supply(Value value, const Layout *from, const Layout *to,
                     double frequency) {
  double cost = convert(value, from, to, frequency);
  if (cost > 0 && graph.placed(value)->copyable)
    cost = std::min(cost, rebuild(value, to));
  return cost;
}

Supply Costs::howSupplied(Value value, const Layout *from, const Layout *to,
                          double frequency) {
  if (from == to)
    return Supply::AsItIs;
  return supply(value, from, to, frequency) <
                 convert(value, from, to, frequency)
             ? Supply::Rebuilt
             : Supply::Converted;
}

double Costs::frequencyOf(const Use &use) {
  Operation *user =
      use.views.empty() ? use.operand->getOwner() : use.views.back();
  return std::min(frequencies.of(Value(use.source).getParentBlock()),
                  frequencies.of(user->getBlock()));
}

} // namespace triton_ext
