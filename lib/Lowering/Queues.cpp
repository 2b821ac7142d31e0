#include "Lowering/Queues.h"

#include "IR/Ops.h"
#include "Lowering/Allocation.h"
#include "Target/Target.h"

namespace triton_ext {
namespace {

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

} // namespace

Queue queueOf(Operation *op) {
  Queue queue = infoOf(op).queue;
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
  case Queue::Tdm:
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

} // namespace triton_ext
