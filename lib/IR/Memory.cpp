#include "IR/Memory.h"

#include "IR/Ops.h"
#include "Lowering/Allocation.h"
#include "Target/Target.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace triton_ext {
namespace {

struct Entry {
  Role role = Role::Unknown;
  Queue queue = Queue::None;
};

llvm::StringMap<Entry> buildTable() {
  using enum Role;
  using enum Queue;
  llvm::StringMap<Entry> table;
  auto add = [&](Entry entry, StringRef names) {
    for (StringRef name : llvm::split(names, ' '))
      table[name] = entry;
  };
  add({Allocate}, "ttg.local_alloc ttng.tmem_alloc");
  add({Free}, "ttg.local_dealloc");
  add({View}, "ttg.memdesc_index ttg.memdesc_subslice ttg.memdesc_trans "
              "ttg.memdesc_reshape ttg.memdesc_reinterpret ttng.tmem_subslice "
              "arith.select");
  add({Write}, "ttg.local_store ttg.local_scatter ttng.tmem_store");
  add({Write, Copies},
      "ttg.async_copy_global_to_local amdg.buffer_load_to_local");
  add({InitBarrier}, "ttng.init_barrier");
  add({InvalidateBarrier}, "ttng.inval_barrier");
  add({WaitBarrier}, "ttng.wait_barrier amdg.wait_barrier");
  // AMD's barriers are plain memory, which is never invalidated.
  add({Access},
      "ttg.local_load ttg.local_gather ttg.local_atomic_scatter_rmw "
      "ttng.tmem_load ttng.barrier_expect ttng.arrive_barrier "
      "ttng.clc_load_result ttng.warp_group_dot_wait amdg.init_barrier "
      "amdg.arrive_barrier amdg.local_load_packed_tranposed "
      "amdg.local_load_packed_transposed");
  add({Access, Copies},
      "ttng.async_copy_mbarrier_arrive amdg.async_copy_mbarrier_arrive "
      "amdg.async_copy_local_to_global");
  add({Access, Dots}, "ttng.warp_group_dot");
  add({Access, Stores}, "ttng.async_tma_copy_local_to_global "
                        "ttng.async_tma_reduce ttng.async_tma_scatter");
  add({Access, Movers},
      "amdg.async_tdm_copy_global_to_local amdg.async_tdm_copy_local_to_global "
      "amdg.async_tdm_fused_copy_global_to_local amdg.async_tdm_gather "
      "amdg.async_tdm_scatter");
  add({Access, TensorCore}, "ttng.tc_gen5_mma ttng.tc_gen5_mma_scaled "
                            "ttng.tc_gen5_commit ttng.tmem_copy");
  add({Access, Unordered},
      "ttng.async_tma_copy_global_to_local ttng.async_tma_gather "
      "ttng.async_shared_store ttng.clc_try_cancel");
  return table;
}

StringRef nameOf(Operation *op) { return op->getName().getStringRef(); }

Entry entryOf(Operation *op) {
  static const llvm::StringMap<Entry> table = buildTable();
  return table.lookup(nameOf(op));
}

/// What follows "!ttg.memdesc<"; empty for any other type.
StringRef descriptorText(Value value) {
  auto opaque = dyn_cast<OpaqueType>(value.getType());
  StringRef text = opaque ? opaque.getTypeData() : "";
  return text.consume_front("memdesc<") ? text : "";
}

/// Just before the allocation, AMD recounts a wait from its tokens.
bool mayBeRelaxed(Operation *wait) {
  auto module = wait->getParentOfType<ModuleOp>();
  return wait->getNumOperands() && !allocatedTotal(module, Space::Shared) &&
         Target::of(module).vendor == Target::Amd;
}

/// 1 for an op without a predicate; nothing if it is known only at run time.
std::optional<int64_t> predicateOf(Operation *op) {
  auto flags = llvm::filter_to_vector(op->getOperands(), [](Value operand) {
    return operand.getType().isInteger(1);
  });
  // A product's first flag says whether to accumulate.
  size_t index = isMatmul(op);
  return index < flags.size() ? constantOf(flags[index].getDefiningOp()) : 1;
}

bool holdsPartitions(Operation *op) {
  return nameOf(op) == "ttg.warp_specialize.partitions";
}

} // namespace

Space spaceOf(Value value) {
  StringRef text = descriptorText(value);
  if (text.empty())
    return Space::None;
  return text.contains("#ttng.tensor_memory") ? Space::Tensor : Space::Shared;
}

StringRef contentsOf(Value buffer) {
  return descriptorText(buffer).split(',').first;
}

uint64_t nominalBytes(Value buffer) {
  StringRef text = contentsOf(buffer);
  uint64_t elements = 1, number;
  while (!text.consumeInteger(10, number) && text.consume_front("x"))
    elements = llvm::SaturatingMultiply(elements, number);
  // A scalar type's name has its width as its first number.
  bool isPointer = text.starts_with("!");
  text = text.drop_until(llvm::isDigit);
  if (isPointer || text.consumeInteger(10, number))
    number = 64;
  return llvm::SaturatingMultiply(elements, std::max<uint64_t>(number / 8, 1));
}

unsigned fastestDimOf(Value buffer, unsigned rank) {
  auto type = dyn_cast<OpaqueType>(buffer.getType());
  StringRef text = type ? type.getTypeData() : "";
  if (text.contains("transposed = true") && rank > 1)
    return rank - 2;
  StringRef order = text.split("order = [").second;
  unsigned dim;
  return order.consumeInteger(10, dim) || dim >= rank ? rank - 1 : dim;
}

Role roleOf(Operation *op) {
  Role role = entryOf(op).role;
  // Text that Triton has not verified may give a known name to anything.
  bool givesBuffer = op->getNumResults() && isBuffer(op->getResult(0));
  if (role != Role::Unknown &&
      (op->getNumRegions() ||
       ((role == Role::Allocate || role == Role::View) && !givesBuffer) ||
       (role >= Role::InitBarrier && !op->getNumOperands()) ||
       (role == Role::Free &&
        (op->getNumOperands() != 1 || op->getNumResults()))))
    return Role::Unknown;
  if (role == Role::Write && integerOf(op, "isVolatile").value_or(0))
    return Role::Access;
  return role;
}

bool viewsWholeBuffer(Operation *op) {
  return roleOf(op) == Role::View && op->getNumOperands() &&
         (nameOf(op) == "ttg.memdesc_trans" ||
          nameOf(op) == "ttg.memdesc_reshape");
}

Queue queueOf(Operation *op) {
  Queue queue = entryOf(op).queue;
  if (queue != Queue::None && isMatmul(op) && !isAsyncDot(op) &&
      !attributeOf(op, "is_async"))
    return Queue::None;
  // A loop that is unrolled after pipelining ends with products that never run.
  return queue == Queue::TensorCore && predicateOf(op) == 0 ? Queue::None
                                                            : queue;
}

bool closesGroup(Operation *op, Queue queue) {
  if (queue == Queue::Copies)
    return nameOf(op) == "ttg.async_commit_group";
  return queueOf(op) == queue;
}

std::optional<unsigned> groupsLeftBy(Operation *op, Queue queue) {
  auto count = [&](StringRef name) -> std::optional<unsigned> {
    return integerOf(op, name);
  };
  // These count instructions, of which a group has an unknown number.
  auto onlyZero = [&](StringRef name) {
    return count(name) == 0 ? count(name) : std::nullopt;
  };
  StringRef name = nameOf(op);
  switch (queue) {
  case Queue::Copies:
    if (name == "amdg.async_wait")
      return onlyZero("num_inst");
    return name == "ttg.async_wait" && !mayBeRelaxed(op) ? count("num")
                                                         : std::nullopt;
  case Queue::Dots:
    return name == "ttng.warp_group_dot_wait" ? count("pendings")
                                              : std::nullopt;
  case Queue::Stores:
    return name == "ttng.async_tma_store_wait" ? count("pendings")
                                               : std::nullopt;
  case Queue::Movers:
    if (name == "amdg.async_tdm_intrinsic_wait")
      return onlyZero("count");
    return name == "amdg.async_tdm_wait" && !op->getNumOperands()
               ? count("num")
               : std::nullopt;
  default:
    return std::nullopt;
  }
}

bool signalsAfter(Operation *op, Queue queue) {
  return (queue == Queue::Copies || queue == Queue::TensorCore) &&
         queueOf(op) == queue;
}

bool isPredicated(Operation *op) { return predicateOf(op) != 1; }

bool gathersTokens(Operation *op) {
  return nameOf(op) == "ttg.async_commit_group";
}

bool isFork(Operation *op) { return nameOf(op) == "ttg.warp_specialize"; }

bool runsConcurrently(Operation *op) {
  return isFork(op) || holdsPartitions(op);
}

std::optional<SmallVector<Value>> handedTo(OpOperand &operand) {
  Operation *op = operand.getOwner(), *parent = op->getParentOp();
  unsigned index = operand.getOperandNumber();
  if (nameOf(op) == "ttg.warp_yield" && index < parent->getNumResults())
    return SmallVector<Value>{parent->getResult(index)};
  // The captures are the outer op's operands in 3.6, and later the inner op's.
  if (isFork(op) && op->getNumRegions() == 2 && !op->getRegion(1).empty())
    op = &op->getRegion(1).front().front();
  if (!holdsPartitions(op))
    return std::nullopt;
  SmallVector<Value> arguments;
  for (Region &partition : op->getRegions()) {
    if (index >= partition.getNumArguments())
      return std::nullopt;
    arguments.push_back(partition.getArgument(index));
  }
  return arguments;
}

bool isParallelTerminator(Operation *op) {
  return nameOf(op) == "scf.forall.in_parallel";
}

void createDeallocAfter(Operation *op, Value buffer) {
  OpBuilder builder(op->getBlock(), std::next(op->getIterator()));
  OperationState state(buffer.getLoc(), "ttg.local_dealloc");
  state.addOperands(buffer);
  builder.create(state);
}

void replaceWithPoison(Value buffer) {
  OpBuilder builder(buffer.getDefiningOp());
  OperationState state(buffer.getLoc(), "ub.poison");
  state.addTypes(buffer.getType());
  buffer.replaceAllUsesWith(builder.create(state)->getResult(0));
}

} // namespace triton_ext
