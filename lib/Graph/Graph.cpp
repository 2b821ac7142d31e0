#include "Graph/Graph.h"

#include "Graph/Pins.h"
#include "Lowering/Instructions.h"

namespace triton_ext {

/// Index arithmetic up to this many instructions per element is always
/// rematerialized. Anything more expensive gets a variable, so the solver
/// decides.
static constexpr unsigned kMaxCheapWeight = 48;
/// Bounds the code that one copy adds, and the recursion that makes it.
static constexpr unsigned kMaxChainSize = 128, kMaxViewDepth = 32;
/// Only a small load may be rematerialized.
static constexpr unsigned kMaxCopiedElementsPerThread = 4;

static bool isView(OpKind kind) {
  return kind == OpKind::ExpandDims || kind == OpKind::Broadcast;
}

static bool isArithmetic(Operation *op) {
  using enum OpKind;
  return llvm::is_contained({Constant, MakeRange, Splat, Elementwise,
                             ExpandDims, Broadcast, Trans, Reshape},
                            kindOf(op)) &&
         op->getNumResults() == 1 && !op->getNumRegions() && !mayReorder(op);
}

Graph::Graph(Kernel &kernel) : kernel(kernel) {
  std::vector<Operation *> ops = opsInOrder(kernel.module);
  for (Operation *op : ops)
    if ((isAccess(op) || kernel.constraints.exposures.contains(op)) &&
        isPinned(kernel, op))
      pinnedLeaders.insert(kernel.leaderOf(op));
  addMerges();
  for (Operation *op : ops)
    if (kindOf(op) != OpKind::Convert)
      addOp(op);
  traceUses();
}

const Materialized *Graph::materialized(Value value) const {
  auto found = values.find(value);
  return found == values.end() ? nullptr : &found->second;
}

const Layout *Graph::atSource(const Use &use, const Layout *layout) const {
  for (Operation *view : use.views)
    layout = chooseByResult(kernel.layouts, view, layout)->in;
  return layout;
}

Graph::Chain Graph::chainOf(Operation *op) const {
  using enum OpKind;
  OpKind kind = kindOf(op);
  bool isSmallLoad = kind == Load && isPlainRead(op) &&
                     !kernel.ordering.mayBeClobbered(op) &&
                     kernel.constraints.mayCopy(op) &&
                     kernel.layouts.ofResult(op)->linear.elementsPerThread() <=
                         kMaxCopiedElementsPerThread;
  if (!isArithmetic(op) && !isSmallLoad && kind != LocalLoad)
    return {};

  Chain chain{true, isArithmetic(op), 1, instructionsPerElement(op)};
  for (Value operand : llvm::make_filter_range(op->getOperands(), isTensor)) {
    Chain inner = chains.lookup(stripConverts(operand));
    chain.repeatable &= inner.repeatable;
    chain.cheap &= inner.cheap;
    chain.size += inner.size;
    chain.weight += inner.weight;
  }
  chain.cheap &= chain.weight <= kMaxCheapWeight;
  return chain.repeatable && chain.size <= kMaxChainSize ? chain : Chain();
}

/// A loop can carry a second copy of an index tensor that it only advances.
Graph::Chain Graph::chainOf(BlockArgument carried) const {
  Chain chain{true, false, 1, 0};
  SmallVector<Value> pending = kernel.flow.mergeOf(carried)->sourceValues();
  while (!pending.empty()) {
    Value value = stripConverts(pending.pop_back_val());
    Operation *op = value.getDefiningOp();
    if (value == carried || !isTensor(value))
      continue;
    if (!carried.getParentRegion()->isAncestor(value.getParentRegion())) {
      Chain outer = chains.lookup(value);
      chain.repeatable &= outer.repeatable;
      chain.size += outer.size;
    } else if (isArithmetic(op) && !isPinned(kernel, op)) {
      ++chain.size;
      llvm::append_range(pending, op->getOperands());
    } else {
      return {};
    }
    if (!chain.repeatable || chain.size > kMaxChainSize / 2)
      return {};
  }
  return chain;
}

bool Graph::isRematerialized(Operation *op, const Chain &chain) const {
  Value result = op->getResult(0);
  // Dot operand layouts replicate, so the solver decides whether to compute in
  // one.
  if (kernel.expectations.isOperand(result) && chain.size != 1)
    return false;
  // Only a variable can refuse the layouts that a cat must not be converted to.
  if (llvm::any_of(op->getOperands(), comesFromCat))
    return false;
  return chain.cheap ||
         (isView(kindOf(op)) &&
          viewDepths.lookup(stripConverts(op->getOperand(0))) < kMaxViewDepth);
}

void Graph::define(Value value, Port port, bool copyable) {
  if (port.isFixed())
    port.fixed = kernel.layouts.of(value);
  else
    variables[port.variable].outputs.push_back(value);
  values[value] = {port, {}, copyable};
}

void Graph::consume(OpOperand &operand, Port port) {
  if (port.isFixed())
    port.fixed = kernel.layouts.of(operand.get());
  bool isScale = kindOf(operand.getOwner()) == OpKind::Upcast &&
                 operand.getOperandNumber() == 1;
  uses.push_back(
      {&operand, port, {}, {}, isScale ? &Choice::out : &Choice::in});
}

Port Graph::addVariable(Operation *op, Value in, Value out, bool isSource) {
  Variable &variable = variables.emplace_back();
  if (op)
    variable.ops.push_back(op);
  variable.isSource = isSource;
  variable.present = {kernel.layouts.of(in), kernel.layouts.of(out)};
  return {unsigned(variables.size() - 1), nullptr};
}

void Graph::addMerges() {
  DenseSet<const Merge *> pinned = pinnedMerges(kernel);
  for (const Merge &merge : kernel.flow.merges()) {
    Value first = merge.targets.front();
    if (!isTensor(first))
      continue;
    Port port;
    if (!pinned.contains(&merge)) {
      port = addVariable(nullptr, first, first);
      variables.back().merge = &merge;
    }
    for (Value target : merge.targets)
      define(target, port);
    for (OpOperand *source : merge.sources)
      consume(*source, port);
  }
}

void Graph::addOp(Operation *op) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (BlockArgument argument : block.getArguments())
        if (isTensor(argument) && !kernel.flow.mergeOf(argument))
          define(argument, Port());
  if (auto loop = dyn_cast<ForOp>(op))
    for (BlockArgument carried : loop.getRegionIterArgs())
      if (isTensor(carried) && !values[carried].producer.isFixed()) {
        Chain chain = chains[carried] = chainOf(carried);
        values[carried].copyable = chain.repeatable;
      }

  SmallVector<OpOperand *> operands;
  for (OpOperand &operand : op->getOpOperands())
    if (isTensor(operand.get())) {
      ++fanOuts[stripConverts(operand.get())];
      if (!kernel.flow.mergeFedBy(&operand))
        operands.push_back(&operand);
    }
  auto results =
      llvm::filter_to_vector(ValueRange(op->getResults()), [&](Value result) {
        return isTensor(result) && !kernel.flow.mergeOf(result);
      });
  if (operands.empty() && results.empty())
    return;

  Operation *leader = kernel.leaderOf(op);
  Port port, sourcePort;
  Chain chain;
  OpKind kind = kindOf(op);
  if (!pinnedLeaders.contains(leader) && !isPinned(kernel, op)) {
    if (!results.empty()) {
      chain = chainOf(op);
      bool rematerialized = isRematerialized(op, chain);
      chain.cheap &= rematerialized;
      chains[results.front()] = chain;
      if (rematerialized && isView(kind))
        viewDepths[results.front()] =
            viewDepths.lookup(stripConverts(op->getOperand(0))) + 1;
      if (rematerialized)
        return;
    }
    Value in = operands.empty() ? results.front() : operands.front()->get();
    Value out = results.empty() ? in : results.front();
    if (kind == OpKind::Gather || kind == OpKind::Histogram) {
      sourcePort = addVariable(op, in, in, /*isSource=*/true);
      port = addVariable(op, out, out);
    } else if (auto tied = tiedPorts.find(leader); tied != tiedPorts.end()) {
      port = tied->second;
      variables[port.variable].ops.push_back(op);
    } else {
      port =
          addVariable(op, in, kind == OpKind::Reduce ? op->getResult(0) : out);
      tiedPorts[leader] = port;
    }
  }

  if (isAccess(op))
    accesses.emplace_back(op, port.variable);
  for (OpOperand *operand : operands) {
    bool isSource = kind == OpKind::Histogram ||
                    (kind == OpKind::Gather && operand == operands.front());
    consume(*operand, isSource ? sourcePort : port);
  }
  for (Value result : results)
    define(result, port, chain.repeatable);
}

void Graph::traceUses() {
  for (auto [index, use] : llvm::enumerate(uses)) {
    use.source = stripConverts(use.operand->get());
    while (!materialized(use.source) && !isCheap(use.source)) {
      use.views.push_back(use.source.getDefiningOp());
      use.source = stripConverts(use.views.back()->getOperand(0));
    }
    if (isCheap(use.source))
      continue;
    values[use.source].uses.push_back(index);
    if (!use.consumer.isFixed())
      variables[use.consumer.variable].inputs.push_back(index);
  }
}

} // namespace triton_ext
