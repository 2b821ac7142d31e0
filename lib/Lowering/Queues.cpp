#include "Lowering/Queues.h"

#include "IR/Allocation.h"
#include "IR/Ops.h"
#include "Target/Target.h"

namespace triton_ext {

/// Just before the allocation, AMD recounts a wait from its tokens.
static bool mayBeRelaxed(Operation *wait) {
  auto module = wait->getParentOfType<ModuleOp>();
  return waitsForBlock(wait) && wait->getNumOperands() &&
         !allocatedTotal(module, Space::Shared) &&
         Target::of(module).vendor == Target::Amd;
}

/// 1 for an op without a predicate; nothing if it is known only at run time.
static std::optional<int64_t> predicateOf(Operation *op) {
  auto flags = llvm::filter_to_vector(op->getOperands(), [](Value operand) {
    return operand.getType().isInteger(1);
  });
  // A matmul's first flag says whether to accumulate.
  size_t index = isMatmul(op);
  return index < flags.size() ? constantOf(flags[index]) : 1;
}

Queue queueOf(Operation *op) {
  Queue queue = infoOf(op).queue;
  if (queue != Queue::None && isMatmul(op) && !isAsyncDot(op) &&
      !attributeOf(op, "is_async"))
    return Queue::None;
  // A loop that is unrolled after pipelining ends with matmuls that never run.
  return queue == Queue::TensorCore && predicateOf(op) == 0 ? Queue::None
                                                            : queue;
}

bool closesGroup(Operation *op, Queue queue) {
  return queue == Queue::Copies ? gathersTokens(op) : queueOf(op) == queue;
}

std::optional<unsigned> groupsLeftBy(Operation *op, Queue queue) {
  std::optional<Wait> wait = waitOf(op);
  return wait && wait->queue == queue && !mayBeRelaxed(op) ? wait->pending
                                                           : std::nullopt;
}

bool signalsAfter(Operation *op, Queue queue) {
  return (queue == Queue::Copies || queue == Queue::TensorCore) &&
         queueOf(op) == queue;
}

bool isPredicated(Operation *op) { return predicateOf(op) != 1; }

} // namespace triton_ext
