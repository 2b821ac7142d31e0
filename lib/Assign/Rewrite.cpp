#include "Assign/Rewrite.h"

#include "IR/Ops.h"

namespace triton_ext {
namespace {

/// Whether the order of a reshape's elements can matter to no other value. Then
/// Triton may go on reordering it to suit the reduce.
bool isReducedAlone(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    if (kindOf(user) == OpKind::Convert)
      return isReducedAlone(user->getResult(0));
    return kindOf(user) == OpKind::Reduce && user->getNumOperands() == 1;
  });
}

struct Convert {
  Operation *op;
  /// The converts in the input that did the same.
  SmallVector<Operation *, 1> twins;
};

class Rewriter {
public:
  Rewriter(Kernel &kernel, const Graph &graph, Costs &costs,
           ArrayRef<unsigned> labels)
      : layouts(kernel.layouts), graph(graph), costs(costs), labels(labels) {
    for (Operation *op : opsInOrder(kernel.module)) {
      if (kindOf(op) == OpKind::Convert)
        oldConverts[{stripConverts(op->getOperand(0)),
                     layouts.of(op->getResult(0))}]
            .push_back(op);
    }
  }

  void run() {
    // The costs read the input, so every decision is made before it changes.
    SmallVector<Value> supplied;
    for (const Use &use : graph.uses)
      supplied.push_back(obtain(stripConverts(use.operand->get()),
                                layoutAt(use.consumer, &Choice::in),
                                costs.frequency(use)));

    for (const Variable &variable : graph.variables)
      if (Operation *op = variable.op(); op && mayReorder(op))
        if (shapeOf(op->getResult(0)).size() == 1 ||
            !isReducedAlone(op->getResult(0)))
          forbidReorder(op);
    for (const auto &[value, placed] : graph.values)
      setType(value, layouts.retype(value.getType(),
                                    layoutAt(placed.producer, &Choice::out)));
    for (auto [use, value] : llvm::zip(graph.uses, supplied))
      use.operand->set(value);
    for (auto [operand, value] : rewired)
      operand->set(value);
    for (const Variable &variable : graph.variables)
      if (variable.merge && kindOf(variable.merge->owner) == OpKind::Func)
        refreshSignature(variable.merge->owner);
    placeConverts();
  }

private:
  const Layout *layoutAt(Port port, const Layout *Choice::*side) const {
    if (port.isFixed())
      return port.fixed;
    return graph.variables[port.variable].choices[labels[port.variable]].*side;
  }

  /// `value` in `layout`: as it is, rebuilt or converted, but only once.
  Value obtain(Value value, const Layout *layout, double frequency) {
    if (Value known = versions.lookup({value, layout}))
      return known;
    Value result;
    if (const Placed *placed = graph.placed(value)) {
      const Layout *home = layoutAt(placed->producer, &Choice::out);
      if (home == layout)
        return value;
      bool rebuilds = costs.supply(value, home, layout, frequency) <
                      costs.convert(value, home, layout, frequency);
      result = rebuilds ? rebuild(value, layout, frequency)
                        : convert(value, value, layout);
    } else {
      result = rebuild(value, layout, frequency);
    }
    return versions[{value, layout}] = result;
  }

  Value rebuild(Value value, const Layout *layout, double frequency) {
    Operation *op = value.getDefiningOp();
    bool isOriginal = !graph.placed(value) && layout == layouts.of(value);
    std::optional<Choice> choice = chooseByResult(layouts, op, layout);
    if (isOriginal && op->getNumOperands() && isTensor(op->getOperand(0)) &&
        kindOf(op) != OpKind::Elementwise)
      choice = {layouts.of(op->getOperand(0)), layout};
    if (!choice || choice->out != layout) {
      const Layout *nearest = choice ? choice->out : layouts.of(value);
      return convert(value, obtain(value, nearest, frequency), layout);
    }

    // A copy stands right after its original, so it sees the same memory.
    Operation *copy = op;
    if (!isOriginal) {
      copy = op->clone();
      op->getBlock()->getOperations().insertAfter(op->getIterator(), copy);
      setType(copy->getResult(0), layouts.retype(value.getType(), layout));
    }
    for (OpOperand &operand : copy->getOpOperands())
      if (isTensor(operand.get())) {
        Value version =
            obtain(stripConverts(operand.get()), choice->in, frequency);
        rewired.emplace_back(&operand, version);
      }
    return copy->getResult(0);
  }

  /// Converts `version`, which is `value` in some layout.
  Value convert(Value value, Value version, const Layout *layout) {
    Operation *op = createConvert(value.getLoc(), version,
                                  layouts.retype(value.getType(), layout));
    newConverts.push_back({op, oldConverts.lookup({value, layout})});
    return op->getResult(0);
  }

  /// The op before which `convert` runs least often, and then as late as it
  /// can.
  Operation *bestSpot(Operation *convert) {
    Block *home = convert->getOperand(0).getParentBlock();
    Operation *spot = nullptr;
    for (Operation *user : convert->getUsers()) {
      if (!home->findAncestorOpInBlock(*user))
        user = &home->back();
      if (!spot)
        spot = user;
      while (!spot->getBlock()->findAncestorOpInBlock(*user))
        spot = spot->getParentOp();
      user = spot->getBlock()->findAncestorOpInBlock(*user);
      if (user->isBeforeInBlock(spot))
        spot = user;
    }
    for (Operation *outer = spot; outer->getBlock() != home;) {
      outer = outer->getParentOp();
      if (kindOf(outer) == OpKind::Unknown)
        break;
      if (costs.frequency(outer->getBlock()) <
          costs.frequency(spot->getBlock()))
        spot = outer;
    }
    return spot;
  }

  /// An earlier pass may have put the same convert somewhere on purpose.
  Operation *reusable(const Convert &convert, Operation *spot) {
    Value source = convert.op->getOperand(0);
    for (Operation *old : convert.twins) {
      Operation *below = old->getBlock()->findAncestorOpInBlock(*spot);
      Operation *definition = source.getDefiningOp();
      bool follows = !definition || definition->getBlock() != old->getBlock() ||
                     definition->isBeforeInBlock(old);
      if (below && follows && old->isBeforeInBlock(below) &&
          costs.frequency(old->getBlock()) <= costs.frequency(spot->getBlock()))
        return old;
    }
    return nullptr;
  }

  void placeConverts() {
    // All spots are found first: each insertion renumbers its block.
    SmallVector<Operation *> spots;
    for (const Convert &convert : newConverts) {
      Operation *spot = bestSpot(convert.op);
      Operation *old = reusable(convert, spot);
      convert.op->setLoc((old ? old : spot)->getLoc());
      spots.push_back(old ? old : spot);
    }
    for (auto [convert, spot] : llvm::zip(newConverts, spots))
      spot->getBlock()->getOperations().insert(spot->getIterator(), convert.op);
  }

  Layouts &layouts;
  const Graph &graph;
  Costs &costs;
  ArrayRef<unsigned> labels;
  DenseMap<std::pair<Value, const Layout *>, SmallVector<Operation *, 1>>
      oldConverts;
  DenseMap<std::pair<Value, const Layout *>, Value> versions;
  SmallVector<std::pair<OpOperand *, Value>> rewired;
  SmallVector<Convert> newConverts;
};

} // namespace

void rewrite(Kernel &kernel, const Graph &graph, Costs &costs,
             ArrayRef<unsigned> labels) {
  Rewriter(kernel, graph, costs, labels).run();
}

} // namespace triton_ext
