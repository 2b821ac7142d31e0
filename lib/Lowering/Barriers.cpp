#include "Lowering/Barriers.h"

#include "IR/ControlFlow.h"
#include "IR/Memory.h"
#include "Lowering/Conversion.h"
#include "Lowering/Instructions.h"
#include "Lowering/Queues.h"

namespace triton_ext {
namespace {

enum class Use {
  None,
  /// A barrier and nothing else.
  Waits,
  /// Scratch memory, with a barrier between filling and reading it.
  Exchanges,
  /// The same, after the op's own global access.
  SharesResult,
  /// Scratch memory within each warp.
  StaysInWarp,
  /// Anything, or nothing.
  Unclear,
  ReadsBuffer,
  WritesBuffer,
};

/// Whether `from` is replicated, and each warp may already hold all that it
/// needs for `to`.
bool mayPickFromCopies(const LinearLayout &from, const LinearLayout &to) {
  Basis held = unionOf(from.reg) | unionOf(from.lane);
  return from.threadCopies() > 1 &&
         !((unionOf(to.reg) | unionOf(to.lane)) & ~held);
}

Use useOfConvert(Operation *op, Layouts &layouts, const Target &target) {
  const Layout *in = layouts.ofSource(op);
  const Layout *out = layouts.ofResult(op);
  if (in == out)
    return Use::None;
  if (!in || !in->known || !out->known || kindOf(op) != OpKind::Convert)
    return Use::Unclear;
  const LinearLayout &from = in->linear, &to = out->linear;
  Conversion::Kind kind =
      classifyConversion(from, to, elementBytes(op->getResult(0).getType()))
          .kind;
  // Among lanes that hold copies, Triton may count one exchange as two.
  if (kind == Conversion::Shuffles &&
      std::min(countBases(from.lane), countBases(to.lane)) < to.lane.size() &&
      llvm::any_of(from.lane, [&](Basis b) { return countBases(to.reg, b); }) &&
      llvm::any_of(to.lane, [&](Basis b) { return countBases(from.reg, b); }))
    return Use::Unclear;
  if (kind < Conversion::WarpShared)
    return Use::None;
  // From 3.9 on, such a convert may shuffle, with no barrier.
  if (target.host >= k3_9 && mayPickFromCopies(from, to))
    return Use::Unclear;
  return kind == Conversion::WarpShared ? Use::StaysInWarp : Use::Exchanges;
}

/// One thread does the atomic, and broadcasts the result to those with copies.
Use useOfAtomic(Operation *op, Layouts &layouts, const Target &target) {
  if (op->use_empty())
    return Use::None;
  const Layout *layout = layouts.ofResult(op);
  if (layout && layout->known && !layout->linear.isReplicated())
    return Use::None;
  bool isCertain = !layout || (layout->known && kindOf(op) == OpKind::Atomic &&
                               target.vendor == Target::Nvidia &&
                               layout->linear.warpCopies() > 1);
  return isCertain ? Use::SharesResult : Use::Unclear;
}

Use useOfBuffers(Operation *op) {
  Role role = roleOf(op);
  if (role == Role::Allocate)
    return op->getNumOperands() ? Use::WritesBuffer : Use::None;
  if (role == Role::View || role == Role::Free || op->getNumRegions() ||
      (kindOf(op) >= OpKind::For) || llvm::none_of(op->getOperands(), isBuffer))
    return Use::None;
  return kindOf(op) == OpKind::LocalLoad || queueOf(op) == Queue::Dots ||
                 (isMatmul(op) && op->getNumResults() &&
                  isTensor(op->getResult(0)))
             ? Use::ReadsBuffer
             : Use::WritesBuffer;
}

Value withoutViews(Value buffer) {
  while (Operation *op = buffer.getDefiningOp()) {
    if (!viewsWholeBuffer(op))
      break;
    buffer = op->getOperand(0);
  }
  return buffer;
}

} // namespace

/// Follows Triton's own analysis, which puts a barrier before an op if on any
/// path it may touch shared memory that was touched since the last one.
class BarrierFinder {
public:
  BarrierFinder(Barriers &found, Operation *function, Layouts &layouts,
                const Target &target, function_ref<bool(Operation *)> vanishes)
      : found(found), layouts(layouts), target(target),
        usual(target.barriersSkipGlobalMemory() ? Fence::SharedOnly
                                                : Fence::Full) {
    for (Operation *op : opsInOrder(function)) {
      Use use = changesLayout(op) && vanishes(op) ? Use::None : useOf(op);
      // Without buffers, all scratch starts at one address.
      scratchOverlaps &= use < Use::Unclear && !becomesBuffer(op) &&
                         llvm::none_of(op->getResults(), isBuffer);
      if (use == Use::None)
        continue;
      uses[op] = use;
      found.uses.push_back(op->getName().getAsOpaquePointer());
      for (Value value :
           llvm::concat<Value>(op->getOperands(), op->getResults()))
        found.uses.push_back(value.getType().getAsOpaquePointer());
    }
    visitRegions(function, {}, /*records=*/true);
  }

private:
  /// What may have happened since the last barrier.
  struct Since {
    bool scratch = false, read = false, write = false;
    /// Whether `scratch` may come from a path that Triton does not see.
    bool mayBeUnseen = false;
    void operator|=(Since other) {
      scratch |= other.scratch;
      read |= other.read;
      write |= other.write;
      mayBeUnseen |= other.mayBeUnseen;
    }
  };

  /// ReduceDataDuplication passes a dot operand through a buffer, which takes a
  /// full barrier.
  bool becomesBuffer(Operation *op) {
    return kindOf(op) == OpKind::Convert && fitsBuffer(op->getResult(0)) &&
           layouts.ofResult(op)->is(Encoding::DotOperand);
  }

  bool mayUseSharedMemory(Operation *call) {
    Operation *callee =
        findFunction(call->getParentOfType<ModuleOp>(), calleeOf(call));
    return !callee || llvm::any_of(opsInOrder(callee), [&](Operation *op) {
      return kindOf(op) == OpKind::Call || useOf(op) != Use::None;
    });
  }

  Use useOf(Operation *op) {
    if (changesLayout(op)) {
      Use use = useOfConvert(op, layouts, target);
      return use == Use::StaysInWarp && becomesBuffer(op) ? Use::Exchanges
                                                          : use;
    }
    if (isAtomic(op))
      return useOfAtomic(op, layouts, target);
    switch (kindOf(op)) {
    case OpKind::Reduce:
    case OpKind::Scan:
    case OpKind::Gather: {
      const Layout *in = layouts.ofSource(op);
      const Layout *last = layouts.of(op->getOperands().back());
      if (!in->known || !last->known)
        return Use::Unclear;
      Basis axis = maskOf(in->shape(), axisOf(op));
      if (kindOf(op) == OpKind::Gather)
        return gathersByShuffles(in->linear, last->linear, axisOf(op))
                   ? Use::None
                   : Use::Exchanges;
      return countBases(in->linear.warp, axis)    ? Use::Exchanges
             : countBases(in->linear.block, axis) ? Use::Unclear
                                                  : Use::None;
    }
    case OpKind::Histogram:
      return Use::Exchanges;
    case OpKind::Call:
      return mayUseSharedMemory(op) ? Use::Unclear : Use::None;
    default:
      return waitsForBlock(op) || isFork(op) ? Use::Waits : useOfBuffers(op);
    }
  }

  Since visitRegions(Operation *parent, Since entry, bool records) {
    Since exit = entry;
    // A loop's start also sees what its end leaves.
    if (records && llvm::any_of(parent->getRegions(), repeats))
      entry |= visitRegions(parent, {}, /*records=*/false);
    for (Region &region : parent->getRegions())
      for (Block &block : region) {
        Since start = entry;
        if (!block.isEntryBlock() || kindOf(parent) == OpKind::While)
          start |= exit;
        start.mayBeUnseen |= !block.isEntryBlock();
        exit |= visit(block, start, records);
      }
    return exit;
  }

  Since visit(Block &block, Since since, bool records) {
    // Buffers that this block has filled, whose first read follows a barrier.
    // The flag says that an op in between may have taken that barrier instead.
    llvm::SmallDenseMap<Value, bool> filled;
    for (Operation &op : block) {
      Use use = uses.lookup(&op);
      std::pair<Fence, Fence> fence = fenceOf(&op, use, since);
      bool waits = isCertain(fence.first) || isCertain(fence.second);
      for (Value operand : op.getOperands()) {
        auto buffer = filled.find(withoutViews(operand));
        if (use != Use::ReadsBuffer || buffer == filled.end())
          continue;
        fence.first = usual;
        if (!buffer->second) {
          waits = true;
          since = {.read = true};
        }
        filled.erase(buffer);
      }
      if (use != Use::None || op.getNumRegions())
        for (auto &[buffer, isDisturbed] : filled)
          isDisturbed = true;
      if (waits)
        filled.clear();
      else if (globalEffectOf(&op) != Effect::None || op.getNumRegions())
        for (auto [buffer, isDisturbed] : llvm::to_vector(filled))
          if (isDisturbed)
            filled.erase(buffer);
      if (kindOf(&op) == OpKind::LocalWrite && op.getNumOperands())
        filled[op.getNumResults() ? op.getResult(0) : op.getOperands().back()] =
            false;

      if (records && fence != std::pair(Fence::None, Fence::None))
        found.fences[&op] = fence;
      if (op.getNumRegions())
        since = visitRegions(&op, since, records);
    }
    return since;
  }

  /// Also moves `since` past the op.
  std::pair<Fence, Fence> fenceOf(Operation *op, Use use, Since &since) {
    using enum Fence;
    Fence ahead =
        since.scratch || since.read || since.write ? ForScratch : None;
    switch (use) {
    case Use::None:
      return {None, None};
    case Use::Waits:
      since = {.mayBeUnseen = true};
      return {fencesGlobalMemory(op) ? Full : usual, isFork(op) ? usual : None};
    case Use::Exchanges:
      if (ahead != None)
        found.waitsTwice.insert(op);
      since = {.scratch = true};
      return {usual, None};
    case Use::SharesResult:
      since = {.scratch = true};
      return {ahead, usual};
    case Use::StaysInWarp:
      if (since.scratch && !since.mayBeUnseen && scratchOverlaps)
        ahead = usual;
      since.scratch = true;
      since.mayBeUnseen = false;
      return {ahead, None};
    case Use::Unclear:
      since.scratch = true;
      return {ForScratch,
              globalEffectOf(op) == Effect::None ? None : ForScratch};
    case Use::ReadsBuffer:
      since.read = true;
      return {since.write ? ForBuffers : None, None};
    case Use::WritesBuffer:
      break;
    }
    // A buffer that lives through a loop shares no byte with the loop's
    // scratch.
    bool outlivesScratch =
        roleOf(op) != Role::Allocate && repeats(*op->getParentRegion());
    if (ahead != None && (!since.scratch || outlivesScratch))
      ahead = since.read || since.write ? ForBuffers : None;
    since.write = true;
    return {ahead, None};
  }

  Barriers &found;
  Layouts &layouts;
  const Target &target;
  Fence usual;
  DenseMap<Operation *, Use> uses;
  bool scratchOverlaps = true;
};

Barriers::Barriers(Operation *function, Layouts &layouts, const Target &target,
                   function_ref<bool(Operation *)> vanishes) {
  BarrierFinder(*this, function, layouts, target, vanishes);
}

} // namespace triton_ext
