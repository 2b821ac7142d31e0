#include "Assign/Rewrite.h"

#include "Assign/Placement.h"
#include "IR/Edits.h"
#include "Lowering/Faults.h"

namespace triton_ext {
namespace {

/// Whether the order of a reshape's elements can matter to no other value. Then
/// Triton may go on reordering it to suit the reduce.
bool isReducedAlone(Value value) {
  return allUsersPastConverts(value, [](Operation *user) {
    return kindOf(user) == OpKind::Reduce && user->getNumOperands() == 1;
  });
}

class Rewriter {
public:
  Rewriter(Kernel &kernel, const Graph &graph, Costs &costs,
           ArrayRef<unsigned> labels)
      : layouts(kernel.layouts), expectations(kernel.expectations),
        graph(graph), costs(costs), labels(labels),
        isNvidia(kernel.target.vendor == Target::Nvidia) {
    for (Operation *op : opsInOrder(kernel.module)) {
      if (kindOf(op) == OpKind::Convert)
        oldConverts[{stripConverts(op->getOperand(0)), layouts.ofResult(op)}]
            .push_back(op);
    }
    if (mergesNeedOneEncoding(kernel.target))
      settleMergeEncodings(kernel.flow);
  }

  void run() {
    // The costs read the input, so every decision is made before it changes.
    SmallVector<Value> supplied(graph.uses.size());
    for (bool forLoads : {true, false}) {
      copiesGoFirst = forLoads;
      for (auto [use, value] : llvm::zip(graph.uses, supplied))
        if ((kindOf(use.operand->getOwner()) == OpKind::Load) == forLoads)
          value = supply(use);
    }

    for (const Variable &variable : graph.variables)
      if (Operation *op = variable.op(); op && mayReorder(op))
        if (shapeOf(op->getResult(0)).size() == 1 ||
            !isReducedAlone(op->getResult(0)))
          forbidReorder(op);
    for (const auto &[value, materialized] : graph.values)
      setType(value,
              layouts.retype(value.getType(),
                             layoutAt(materialized.producer, &Choice::out)));
    for (auto [use, value] : llvm::zip(graph.uses, supplied))
      use.operand->set(value);
    for (auto [operand, value] : rewired)
      operand->set(value);
    for (const Variable &variable : graph.variables)
      if (variable.merge && kindOf(variable.merge->owner) == OpKind::Func)
        refreshSignature(variable.merge->owner);
    connectLoops();
    placeConverts(graph.kernel, costs.work.frequencies, newConverts);
    for (const NewConvert &convert : newConverts)
      preventBuffer(convert.op, layouts);
    for (Block *body : widenedLoops)
      recreateWithResults(
          body->getParentOp(),
          llvm::to_vector_of<Value>(body->getParentOp()->getResults()));
  }

private:
  const Layout *layoutAt(Port port, const Layout *Choice::*side) {
    const Layout *layout = graph.chosenAt(port, labels).*side;
    bool isMerge = !port.isFixed() && graph.variables[port.variable].merge;
    return isMerge ? encodingForMerge(layout) : layout;
  }

  /// Each layout gets the encoding of a pinned merge, or else of the first
  /// merge that takes it.
  void settleMergeEncodings(const ControlFlow &flow) {
    mergeEncodings.emplace();
    for (const Merge &merge : flow.merges())
      if (const Materialized *materialized =
              graph.materialized(merge.targets.front()))
        if (materialized->producer.isFixed())
          encodingForMerge(materialized->producer.fixed);
  }

  const Layout *encodingForMerge(const Layout *layout) {
    if (!mergeEncodings || !layout->known)
      return layout;
    return mergeEncodings->try_emplace(layouts.encode(layout->linear), layout)
        .first->second;
  }

  Value supply(const Use &use) {
    Value value = stripConverts(use.operand->get());
    const Layout *layout = layoutAt(use.consumer, use.side);
    // OptimizeEpilogue drops a convert only if nothing else uses it.
    if (const Materialized *materialized = graph.materialized(value))
      if (expectations.bypassesConvert(
              *use.operand, layoutAt(materialized->producer, &Choice::out),
              layout))
        return convert(value, value, layout);
    Value version = obtain(value, layout, costs.frequencyOf(use));
    // For NVIDIA, Triton sinks an operand's convert into its loop, to spare
    // registers, but only if nothing else uses it. So two loops do not share
    // one.
    Operation *user = use.operand->getOwner(),
              *shared = version.getDefiningOp();
    if (!isNvidia || !isMatmul(user) || !layout->is(Encoding::DotOperand) ||
        kindOf(shared) != OpKind::Convert ||
        user->getBlock() == value.getParentBlock())
      return version;
    Value &own = operandConverts[{version, user->getBlock()}];
    if (!own)
      own = convert(value, shared->getOperand(0), layout);
    return own;
  }

  /// `value` in `layout`: as it is, rematerialized or converted, but only once.
  Value obtain(Value value, const Layout *layout, double frequency) {
    if (Value known = versions.lookup({value, layout}))
      return known;
    const Materialized *materialized = graph.materialized(value);
    Supply how =
        materialized
            ? costs.howSupplied(value,
                                layoutAt(materialized->producer, &Choice::out),
                                layout, frequency)
            : Supply::Rematerialized;
    if (how == Supply::Unchanged)
      return value;
    Value result = how == Supply::Rematerialized
                       ? rematerialize(value, layout, frequency)
                       : convert(value, value, layout);
    return versions[{value, layout}] = result;
  }

  Value rematerialize(Value value, const Layout *layout, double frequency) {
    if (auto carried = dyn_cast<BlockArgument>(value))
      return carryAgain(carried, layout, frequency);
    Operation *op = value.getDefiningOp();
    bool isOriginal = !graph.materialized(value) && layout == layouts.of(value);
    std::optional<Choice> choice = chooseByResult(layouts, op, layout);
    if (isOriginal && op->getNumOperands() && isTensor(op->getOperand(0)) &&
        kindOf(op) != OpKind::Elementwise)
      choice = {layouts.ofSource(op), layout};
    if (!choice || choice->out != layout) {
      const Layout *nearest = choice ? choice->out : layouts.of(value);
      return convert(value, obtain(value, nearest, frequency), layout);
    }

    // A copy stands next to its original, so it sees the same memory.
    Operation *copy = op;
    if (!isOriginal) {
      copy = op->clone();
      op->getBlock()->getOperations().insert(
          std::next(op->getIterator(), !copiesGoFirst), copy);
      setType(copy->getResult(0), layouts.retype(value.getType(), layout));
    }
    // Record it first, since its operands may lead back to it around a loop.
    versions[{value, layout}] = copy->getResult(0);
    for (OpOperand &operand : copy->getOpOperands())
      if (isTensor(operand.get())) {
        Value version =
            obtain(stripConverts(operand.get()), choice->in, frequency);
        rewired.emplace_back(&operand, version);
      }
    return copy->getResult(0);
  }

  /// A second loop argument for `carried`, which gets its sources at the end.
  Value carryAgain(BlockArgument carried, const Layout *layout,
                   double frequency) {
    if (const Layout *encoded = encodingForMerge(layout); encoded != layout)
      return convert(carried, obtain(carried, encoded, frequency), layout);
    BlockArgument copy = carried.getOwner()->addArgument(
        layouts.retype(carried.getType(), layout), carried.getLoc());
    versions[{carried, layout}] = copy;
    for (OpOperand *source : sourcesOf(carried)) {
      Value version = obtain(stripConverts(source->get()), layout, frequency);
      carriedAgain[copy].push_back(version);
    }
    widenedLoops.insert(carried.getOwner());
    return copy;
  }

  void connectLoops() {
    for (Block *body : widenedLoops) {
      auto loop = cast<ForOp>(body->getParentOp());
      for (BlockArgument copy :
           loop.getRegionIterArgs().drop_front(loop->getNumResults()))
        appendSources(loop, carriedAgain[copy][0], carriedAgain[copy][1]);
    }
  }

  /// Converts `version`, which is `value` in some layout.
  Value convert(Value value, Value version, const Layout *layout) {
    // New converts are placed independently, so none may feed another.
    if (Operation *inner = version.getDefiningOp(); inner && !inner->getBlock())
      version = inner->getOperand(0);
    Operation *op = createConvert(value.getLoc(), version,
                                  layouts.retype(value.getType(), layout));
    newConverts.push_back({op, oldConverts.lookup({value, layout})});
    return op->getResult(0);
  }

  Layouts &layouts;
  const Expectations &expectations;
  const Graph &graph;
  Costs &costs;
  ArrayRef<unsigned> labels;
  bool isNvidia;
  /// Set while rematerializing what loads need. The pipeliner stages an
  /// induction variable by its first user, and gives up on the loop if a later
  /// one needs it sooner.
  bool copiesGoFirst = false;
  DenseMap<std::pair<Value, const Layout *>, SmallVector<Operation *, 1>>
      oldConverts;
  DenseMap<std::pair<Value, const Layout *>, Value> versions;
  DenseMap<std::pair<Value, Block *>, Value> operandConverts;
  SmallVector<std::pair<OpOperand *, Value>> rewired;
  SmallVector<NewConvert> newConverts;
  /// By canonical encoding; absent where the host takes any.
  std::optional<DenseMap<const Layout *, const Layout *>> mergeEncodings;
  /// The bodies of loops with new arguments, and each one's first and next
  /// value.
  SetVector<Block *> widenedLoops;
  DenseMap<Value, SmallVector<Value, 2>> carriedAgain;
};

} // namespace

void rewrite(Kernel &kernel, const Graph &graph, Costs &costs,
             ArrayRef<unsigned> labels) {
  Rewriter(kernel, graph, costs, labels).run();
}

} // namespace triton_ext
