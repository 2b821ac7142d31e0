// Removes the buffers that nothing reads, with their writes and whatever fed
// only those. That may leave another buffer unread, so it repeats.

#include "Buffers/Aliases.h"
#include "IR/DeadCode.h"
#include "IR/Edits.h"
#include "Observable/Keeper.h"

namespace triton_ext {
namespace {

/// Whether `op` can be erased with the buffer that it makes or uses.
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
SetVector<Operation *> findDeadOps(ModuleOp module) {
  ControlFlow flow(module);
  SetVector<Operation *> dead;
  for (Operation &function : *module.getBody()) {
    Aliases aliases(&function, flow);
    for (const Buffer *buffer : findUnread(aliases)) {
      dead.insert(buffer->alloc);
      dead.insert_range(buffer->users);
      for (Value name : buffer->names)
        if (Operation *op = name.getDefiningOp();
            op && roleOf(op) == Role::View)
          dead.insert(op);
    }
  }
  return dead;
}

void erase(Operation *op) {
  for (Value result : op->getResults()) {
    // Control flow may still carry the descriptor, though nothing uses it.
    if (isBuffer(result))
      replaceWithPoison(result);
    while (!result.use_empty()) {
      OpOperand &token = *result.use_begin();
      token.getOwner()->eraseOperand(token.getOperandNumber());
    }
  }
  op->erase();
}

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
  Option<bool> dryRun{
      *this, "dry-run",
      llvm::cl::desc("Only tell whether some buffer is unread as it stands")};

  void transform(ModuleOp module) {
    llvm::json::Value &report = findings();
    if (dryRun) {
      report = llvm::json::Object{
          {"promising", allocates(module) && !findDeadOps(module).empty()}};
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
    // The barriers around a write to shared memory also order global accesses.
    MemoryOrderKeeper order(module, /*hasPlaceholders=*/false,
                            /*disjoint=*/false);
    for (;;) {
      eraseDeadCode(module);
      SetVector<Operation *> dead = findDeadOps(module);
      if (dead.empty())
        break;
      llvm::for_each(dead, erase);
    }
    order.restore();
  }
};

} // namespace

std::unique_ptr<NamedPass> createPurgeBuffersPass() {
  return std::make_unique<PurgeBuffersPass>();
}

} // namespace triton_ext
