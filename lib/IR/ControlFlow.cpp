#include "IR/ControlFlow.h"

namespace triton_ext {

static OpOperand *passedBy(Region &region, unsigned index) {
  return &region.front().back().getOpOperand(index);
}

SmallVector<Value, 2> Merge::sourceValues() const {
  return llvm::map_to_vector<2>(sources, std::mem_fn(&OpOperand::get));
}

ControlFlow::ControlFlow(ModuleOp module) {
  llvm::StringMap<SmallVector<Operation *>> calls;
  for (Operation *op : opsInOrder(module)) {
    if (kindOf(op) == OpKind::Call)
      calls[calleeOf(op)].push_back(op);
    addStructured(op);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (!block.isEntryBlock())
          addBranches(block);
  }
  for (Operation &op : *module.getBody())
    if (kindOf(&op) == OpKind::Func && !isPublic(&op) &&
        !op.getRegion(0).empty())
      addCalls(&op, std::exchange(calls[symbolOf(&op)], {}));
}

void ControlFlow::add(Operation *owner, ArrayRef<Value> targets,
                      ArrayRef<OpOperand *> sources) {
  Merge &merge = all.emplace_back(Merge{owner, SmallVector<Value, 2>(targets),
                                        SmallVector<OpOperand *, 2>(sources)});
  for (Value target : targets)
    byTarget[target] = &merge;
  for (OpOperand *source : sources)
    bySource[source] = &merge;
}

void ControlFlow::addStructured(Operation *op) {
  if (!op->getNumRegions())
    return;
  OpKind kind = kindOf(op);
  MutableArrayRef<Region> regions = op->getRegions();
  for (OpResult result : op->getResults()) {
    unsigned i = result.getResultNumber();
    if (kind == OpKind::For)
      add(op, {regions[0].getArgument(i + 1), result},
          {&op->getOpOperand(i + 3), passedBy(regions[0], i)});
    else if (kind == OpKind::If)
      add(op, {result}, {passedBy(regions[0], i), passedBy(regions[1], i)});
    else if (kind == OpKind::While)
      add(op, {regions[1].getArgument(i), result},
          {passedBy(regions[0], i + 1)});
  }
  if (kind == OpKind::While)
    for (unsigned i = 0; i < op->getNumOperands(); ++i)
      add(op, {regions[0].getArgument(i)},
          {&op->getOpOperand(i), passedBy(regions[1], i)});
}

void ControlFlow::addBranches(Block &block) {
  // Where each predecessor's operands for this block start.
  SmallVector<OpOperand *> starts;
  for (BlockOperand &edge : block.getUses()) {
    Operation *branch = edge.getOwner();
    OpKind kind = kindOf(branch);
    if (kind != OpKind::Branch && kind != OpKind::CondBranch)
      return;
    unsigned start = kind == OpKind::CondBranch;
    if (edge.getOperandNumber() == 1)
      start += branch->getSuccessor(0)->getNumArguments();
    starts.insert(starts.begin(), branch->getOpOperands().data() + start);
  }
  if (starts.empty())
    return;
  for (BlockArgument argument : block.getArguments())
    add(starts.front()->getOwner(), {argument},
        llvm::map_to_vector(starts, [&](OpOperand *start) {
          return start + argument.getArgNumber();
        }));
}

void ControlFlow::addCalls(Operation *function, ArrayRef<Operation *> calls) {
  Region &body = function->getRegion(0);
  SmallVector<Operation *> returns;
  for (Block &block : body)
    if (kindOf(&block.back()) == OpKind::Return)
      returns.push_back(&block.back());
  if (calls.empty() || returns.empty())
    return;

  unsigned results = returns.front()->getNumOperands();
  for (Operation *call : calls)
    if (call->getNumOperands() != body.getNumArguments() ||
        call->getNumResults() != results)
      refuse(call, "does not match its callee");
  for (Operation *exit : returns)
    if (exit->getNumOperands() != results)
      refuse(exit, "does not match the function's other returns");

  auto operandsAt = [](ArrayRef<Operation *> ops, unsigned i) {
    return llvm::map_to_vector(
        ops, [&](Operation *op) { return &op->getOpOperand(i); });
  };
  for (unsigned i = 0; i < body.getNumArguments(); ++i)
    add(function, {body.getArgument(i)}, operandsAt(calls, i));
  for (unsigned i = 0; i < results; ++i)
    add(function,
        llvm::map_to_vector(
            calls,
            [&](Operation *call) -> Value { return call->getResult(i); }),
        operandsAt(returns, i));
}

SetVector<Value> backwardSlice(ValueRange roots, const ControlFlow *flow,
                               function_ref<bool(Operation *)> follows) {
  SetVector<Value> slice(roots.begin(), roots.end());
  for (size_t i = 0; i < slice.size(); ++i)
    if (const Merge *merge = flow ? flow->mergeOf(slice[i]) : nullptr)
      slice.insert_range(merge->sourceValues());
    else if (Operation *op = slice[i].getDefiningOp(); op && follows(op))
      slice.insert_range(llvm::make_filter_range(op->getOperands(), isTensor));
  return slice;
}

SetVector<Value> forwardSlice(ValueRange roots, const ControlFlow &flow,
                              function_ref<bool(OpOperand &)> follows) {
  SetVector<Value> slice(roots.begin(), roots.end());
  for (size_t i = 0; i < slice.size(); ++i)
    for (OpOperand &use : slice[i].getUses())
      if (const Merge *merge = flow.mergeFedBy(&use))
        slice.insert_range(merge->targets);
      else if (follows(use))
        slice.insert_range(use.getOwner()->getResults());
  return slice;
}

SmallVector<Value, 3> partsOf(Value value) {
  auto result = cast<OpResult>(value);
  Operation *op = result.getOwner();
  SmallVector<Value, 3> parts(op->getOperands());
  if (kindOf(op) == OpKind::If)
    for (Region &region : op->getRegions())
      parts.push_back(
          region.front().back().getOperand(result.getResultNumber()));
  return parts;
}

bool repeats(Region &region) {
  OpKind kind = kindOf(region.getParentOp());
  if (kind == OpKind::For || kind == OpKind::While)
    return true;
  llvm::SmallPtrSet<Block *, 8> seen;
  for (Block &block : region) {
    seen.insert(&block);
    if (llvm::any_of(block.getSuccessors(),
                     [&](Block *next) { return seen.contains(next); }))
      return true;
  }
  return false;
}

void recreateWithResults(Operation *op, ArrayRef<Value> kept) {
  SmallVector<Type> types(ValueRange(kept).getTypes());
  ValueRange yielded = op->getRegion(0).front().back().getOperands();
  llvm::append_range(types, yielded.drop_front(kept.size()).getTypes());
  Operation *fresh =
      Operation::create(op->getLoc(), op->getName(), types, op->getOperands(),
                        op->getDiscardableAttrDictionary(),
                        op->getPropertiesStorage(), {}, op->getNumRegions());
  op->getBlock()->getOperations().insert(op->getIterator(), fresh);
  for (auto [to, from] : llvm::zip(fresh->getRegions(), op->getRegions()))
    to.takeBody(from);
  for (auto [from, to] : llvm::zip(kept, fresh->getResults()))
    Value(from).replaceAllUsesWith(to);
  op->dropAllUses();
  op->erase();
}

void appendSources(Operation *loop, Value first, Value next) {
  Operation &yield = loop->getRegion(0).front().back();
  loop->insertOperands(loop->getNumOperands(), first);
  yield.insertOperands(yield.getNumOperands(), next);
}

std::array<OpOperand *, 2> sourcesOf(BlockArgument carried) {
  Operation *loop = carried.getOwner()->getParentOp();
  unsigned i = carried.getArgNumber() - 1;
  return {&loop->getOpOperand(i + 3), passedBy(loop->getRegion(0), i)};
}

std::vector<Operation *> opsInOrder(Operation *root) {
  std::vector<Operation *> ops;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op != root)
      ops.push_back(op);
  });
  return ops;
}

SmallVector<Value> valuesDefinedBy(Operation *op) {
  SmallVector<Value> values(op->getResults());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      llvm::append_range(values, block.getArguments());
  return values;
}

unsigned loopDepthOf(Operation *op) {
  ForOp loop = op->getParentOfType<ForOp>();
  return loop ? loopDepthOf(loop) + 1 : 0;
}

Operation *findFunction(ModuleOp module, StringRef symbol) {
  for (Operation &op : *module.getBody())
    if (kindOf(&op) == OpKind::Func && symbolOf(&op) == symbol)
      return &op;
  return nullptr;
}

} // namespace triton_ext
