// Removes the buffers that nothing reads, with their writes and whatever fed
// only those. That may leave another buffer unread, so it repeats.

#include "Analysis/Addresses.h"
#include "Buffers/Aliases.h"
#include "Buffers/Passes.h"
#include "IR/Barriers.h"
#include "IR/DeadCode.h"
#include "IR/Ops.h"

namespace triton_ext {
namespace {

/// Whether `op` can go along with the buffer that it makes or uses.
bool goesWithBuffer(Operation *op) {
  using enum Role;
  if (!llvm::is_contained(
          {Allocate, Free, Write, InitBarrier, InvalidateBarrier}, roleOf(op)))
    return false;
  return llvm::all_of(op->getResults(), [](Value result) {
    return isBuffer(result) || llvm::all_of(result.getUsers(), gathersTokens);
  });
}

SmallVector<const Buffer *> findUnread(const Aliases &aliases) {
  SetVector<const Buffer *> kept;
  for (const Buffer &buffer : aliases.buffers())
    if (!buffer.alloc || !goesWithBuffer(buffer.alloc) ||
        !llvm::all_of(buffer.users, goesWithBuffer))
      kept.insert(&buffer);
  // A write through a name that two buffers share needs both to exist.
  for (size_t i = 0; i < kept.size(); ++i)
    for (Value name : kept[i]->names)
      kept.insert_range(aliases.behind(name));

  SmallVector<const Buffer *> unread;
  for (const Buffer &buffer : aliases.buffers())
    if (!kept.contains(&buffer))
      unread.push_back(&buffer);
  return unread;
}

/// The ops that make, view or use the unread buffers.
SetVector<Operation *> findDoomed(ModuleOp module) {
  ControlFlow flow(module);
  SetVector<Operation *> doomed;
  for (Operation &function : *module.getBody()) {
    Aliases aliases(&function, flow);
    for (const Buffer *buffer : findUnread(aliases)) {
      doomed.insert(buffer->alloc);
      doomed.insert_range(buffer->users);
      for (Value name : buffer->names)
        if (Operation *op = name.getDefiningOp();
            op && roleOf(op) == Role::View)
          doomed.insert(op);
    }
  }
  return doomed;
}

void erase(Operation *op) {
  for (Value result : op->getResults()) {
    // Control flow may still carry the descriptor, though to no one.
    if (isBuffer(result))
      replaceWithPoison(result);
    while (!result.use_empty()) {
      OpOperand &token = *result.use_begin();
      token.getOwner()->eraseOperand(token.getOperandNumber());
    }
  }
  op->erase();
}

/// The barriers around a write to shared memory also order global accesses.
/// This notes which, and puts a barrier back where the purge took the last one.
class GlobalOrder {
public:
  explicit GlobalOrder(ModuleOp module)
      : module(module), layouts(module.getContext()) {
    forEachSpan([&](const Key &key, Separation separation) {
      if (separation != Separation::None)
        before[key] = separation;
    });
  }

  void restore() {
    if (before.empty())
      return;
    SetVector<Operation *> exposed;
    forEachSpan([&](const Key &key, Separation separation) {
      if (separation < before.lookup(key))
        exposed.insert(std::get<1>(key));
    });
    llvm::for_each(exposed, createBarrierBefore);
  }

private:
  /// From one access to another, and whether that is around a loop.
  using Key = std::tuple<Operation *, Operation *, unsigned>;

  bool mayRace(Operation *a, Operation *b, const Addresses &addresses) {
    if (kindOf(a) == OpKind::Load && kindOf(b) == OpKind::Load)
      return false;
    Value first = a->getOperand(0), second = b->getOperand(0);
    if (addresses.offsets(first) != addresses.offsets(second))
      return addresses.bases(first).anyCommon(addresses.bases(second));
    const Layout *layout = layouts.of(first);
    return !layout || layout != layouts.of(second) || !layout->known ||
           layout->linear.warpCopies() > 1;
  }

  void forEachSpan(function_ref<void(const Key &, Separation)> visit) {
    ControlFlow flow(module);
    Addresses addresses(module, flow);
    for (Operation &function : *module.getBody()) {
      Timeline timeline(&function, [&](Operation *op) {
        return lowersToBarrier(op, layouts);
      });
      std::vector<Operation *> accesses = opsInOrder(&function);
      llvm::erase_if(accesses, [](Operation *op) {
        return kindOf(op) < OpKind::Load || kindOf(op) > OpKind::Atomic;
      });
      for (auto [i, second] : llvm::enumerate(accesses))
        for (Operation *first : ArrayRef(accesses).take_front(i))
          if (mayRace(first, second, addresses))
            for (const Timeline::Span &span : Timeline::spans(first, second))
              visit({span.from, span.to, bool(span.loop)},
                    timeline.separation(span));
    }
  }

  ModuleOp module;
  Layouts layouts;
  DenseMap<Key, Separation> before;
};

struct Tally {
  explicit Tally(ModuleOp module) {
    module.walk([&](Operation *op) {
      if (roleOf(op) == Role::Allocate) {
        ++allocations;
        bytes += nominalBytes(op->getResult(0));
      }
    });
  }
  uint64_t allocations = 0, bytes = 0;
};

struct PurgeBuffersPass : ModulePass<PurgeBuffersPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PurgeBuffersPass)

  PurgeBuffersPass() = default;
  PurgeBuffersPass(const PurgeBuffersPass &other) : ModulePass(other) {}
  StringRef getArgument() const final { return "purge-buffers"; }

  Option<bool> dryRun{
      *this, "dry-run",
      llvm::cl::desc("Only tell whether some buffer is unread as it stands")};

  void transform(ModuleOp module) {
    llvm::json::Value &report =
        Session::of(module.getContext()).report[getArgument()];
    if (dryRun) {
      report = llvm::json::Object{
          {"promising", allocates(module) && !findDoomed(module).empty()}};
      return;
    }

    Tally before(module);
    if (before.allocations)
      purge(module);
    Tally after(module);
    double saved = before.bytes - after.bytes;
    report =
        llvm::json::Object{{"allocations_before", before.allocations},
                           {"allocations_after", after.allocations},
                           {"bytes_before", before.bytes},
                           {"bytes_after", after.bytes},
                           {"share_saved", saved ? saved / before.bytes : 0.0}};
  }

  static void purge(ModuleOp module) {
    GlobalOrder order(module);
    for (;;) {
      eraseDeadCode(module);
      SetVector<Operation *> doomed = findDoomed(module);
      if (doomed.empty())
        break;
      llvm::for_each(doomed, erase);
    }
    order.restore();
  }
};

} // namespace

std::unique_ptr<Pass> createPurgeBuffersPass() {
  return std::make_unique<PurgeBuffersPass>();
}

} // namespace triton_ext
