#include "IR/Memory.h"

#include "IR/Ops.h"
#include "llvm/ADT/StringExtras.h"

namespace triton_ext {

/// What follows "!ttg.memdesc<"; empty for any other type.
static StringRef descriptorText(Value value) {
  auto opaque = dyn_cast<OpaqueType>(value.getType());
  StringRef text = opaque ? opaque.getTypeData() : "";
  return text.consume_front("memdesc<") ? text : "";
}

static bool holdsPartitions(Operation *op) {
  return nameOf(op) == "ttg.warp_specialize.partitions";
}

Space spaceOf(Value value) {
  StringRef text = descriptorText(value);
  if (text.empty())
    return Space::None;
  return text.contains("#ttng.tensor_memory") ? Space::Tensor : Space::Shared;
}

StringRef contentsOf(Value buffer) {
  return descriptorText(buffer).split(',').first;
}

SmallVector<int64_t, 4> bufferShapeOf(Value buffer) {
  StringRef text = contentsOf(buffer);
  SmallVector<int64_t, 4> shape;
  for (unsigned size;
       !text.consumeInteger(10, size) && text.consume_front("x");)
    shape.push_back(size);
  return shape;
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

BufferLayout bufferLayoutOf(Value buffer, unsigned rank) {
  StringRef text = descriptorText(buffer);
  auto numberAfter = [&](StringRef key, unsigned otherwise) {
    unsigned number;
    return text.split(key).second.consumeInteger(10, number) ? otherwise
                                                             : number;
  };
  auto factor = [&](StringRef key) {
    return std::max(numberAfter(key, 1), 1u);
  };
  unsigned dim = text.contains("transposed = true") && rank > 1
                     ? rank - 2
                     : std::min(numberAfter("order = [", rank), rank - 1);
  return {dim, factor("vec = "), factor("perPhase = "), factor("maxPhase = "),
          /*isTailored=*/!text.contains("swizzled_shared")};
}

std::optional<Wait> waitOf(Operation *op) {
  // Some count instructions, of which a group has an unknown number.
  auto onlyZero = [&](StringRef name) {
    return integerOf(op, name) == 0 ? std::optional(0u) : std::nullopt;
  };
  StringRef name = nameOf(op);
  if (name == "ttg.async_wait")
    return Wait{Queue::Copies, integerOf(op, "num")};
  if (name == "amdg.async_wait")
    return Wait{Queue::Copies, onlyZero("num_inst")};
  if (name == "ttng.warp_group_dot_wait")
    return Wait{Queue::Dots, integerOf(op, "pendings")};
  if (name == "ttng.async_tma_store_wait")
    return Wait{Queue::Stores, integerOf(op, "pendings")};
  if (name == "amdg.async_tdm_intrinsic_wait")
    return Wait{Queue::Tdm, onlyZero("count")};
  if (name == "amdg.async_tdm_wait" && !op->getNumOperands())
    return Wait{Queue::Tdm, integerOf(op, "num")};
  return std::nullopt;
}

Role roleOf(Operation *op) {
  Role role = infoOf(op).role;
  // Unverified input may use a known name for an op of any form.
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

} // namespace triton_ext
