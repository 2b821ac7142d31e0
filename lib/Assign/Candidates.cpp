#include "Assign/Candidates.h"

#include "Assign/Legality.h"
#include "Cost/Traffic.h"
#include "Graph/Tilings.h"
#include "Lowering/Faults.h"

namespace triton_ext {
namespace {

/// The solver's time grows with the cube of a variable's choices. The kernel's
/// own layouts get only some of the slots, to leave room for new ones.
constexpr unsigned kMaxInherited = 10, kMaxChoices = 16;
/// How many of a reduction's layouts get variants.
constexpr unsigned kMaxVariedLayouts = 2;

class Propagation {
public:
  Propagation(Kernel &kernel, Graph &graph)
      : kernel(kernel), graph(graph), propagated(graph.variables.size()) {}

  DenseSet<const Layout *> run() {
    for (Variable &variable : graph.variables)
      variable.choices.push_back(firstChoice(variable));
    seedInherited();
    release(kMaxInherited);
    seedReductions();
    seedUpcasts();
    release(kMaxChoices);
    seedNarrowerVectors();
    release(kMaxChoices);

    for (Variable &variable : graph.variables) {
      if (isLegal(kernel, variable, variable.choices.front()))
        continue;
      if (variable.choices.size() == 1)
        addLastResort(variable);
      if (variable.choices.size() > 1)
        variable.choices.erase(variable.choices.begin());
    }
    return std::move(operandLayouts);
  }

private:
  /// A layout to spread from a value, or else from a variable.
  struct Seed {
    Value value;
    size_t variable;
    const Layout *layout;
  };

  /// A reshape that may reorder is made to keep the order, which all of its
  /// siblings then do too.
  Choice firstChoice(const Variable &variable) {
    Operation *op = variable.op();
    if (kindOf(op) == OpKind::Reshape && mayReorder(op))
      return *chooseByOperand(kernel.layouts, op, variable.present.in);
    return variable.present;
  }

  void seedInherited() {
    for (auto &[value, materialized] : graph.values) {
      if (materialized.producer.isFixed())
        seeds.push_back({value, 0, materialized.producer.fixed});
      for (unsigned index : materialized.uses)
        if (const Use &use = graph.uses[index]; use.consumer.isFixed())
          seeds.push_back({value, 0, graph.atSource(use, use.consumer.fixed)});
    }
    for (auto [index, variable] : llvm::enumerate(graph.variables))
      if (isAccess(variable.op())) {
        seeds.push_back({{}, index, variable.present.in});
        for (Operation *op : variable.ops) {
          seeds.push_back({{}, index, coalescedTiling(kernel, op, ~0u)});
          if (const Layout *tiling = tilingByAddress(kernel, op))
            seeds.push_back({{}, index, tiling});
        }
      }
  }

  void seedReductions() {
    for (auto [index, variable] : llvm::enumerate(graph.variables)) {
      Operation *op = variable.op();
      if (!isa_and_present<ReduceOrScanOp>(op))
        continue;
      SmallVector<const Layout *> bases;
      for (Choice choice : propagated[index])
        if (choice.in->is(Encoding::Blocked) &&
            bases.size() < kMaxVariedLayouts)
          bases.push_back(choice.in);
      if (bases.empty() && variable.present.in->is(Encoding::Blocked))
        bases.push_back(variable.present.in);
      seeds.push_back({{}, index, variable.present.in});
      for (const Layout *base : bases) {
        if (kindOf(op) == OpKind::Scan)
          seeds.push_back(
              {{}, index, packedTiling(kernel.layouts, base, axisOf(op))});
        auto [tilings, isNew] = variants.try_emplace({base, axisOf(op)});
        if (isNew)
          tilings->second = reductionTilings(kernel.layouts, base, axisOf(op));
        for (const Layout *tiling : tilings->second)
          seeds.push_back({{}, index, tiling});
      }
    }
  }

  /// An upcast's current layout may split a group of bytes among threads.
  void seedUpcasts() {
    for (auto [index, variable] : llvm::enumerate(graph.variables)) {
      if (kindOf(variable.op()) != OpKind::Upcast)
        continue;
      const Layout *present = variable.present.in;
      for (unsigned dim = 0; dim < present->shape().size(); ++dim)
        seeds.push_back(
            {{},
             index,
             vectorTiling(kernel.layouts, present, dim, kUpcastGroup)});
    }
  }

  /// A reduce or scan is always correct with one element to a thread and its
  /// axis first.
  void addLastResort(Variable &variable) {
    Operation *op = variable.op();
    if (!isa_and_present<ReduceOrScanOp>(op))
      return;
    Choice choice = *chooseByOperand(
        kernel.layouts, op,
        vectorTiling(kernel.layouts, variable.present.in, axisOf(op), 1));
    if (isLegal(kernel, variable, choice))
      variable.choices.push_back(choice);
  }

  /// Between a wide neighbour and a narrow one, a width in between may suit
  /// both; and between two dimension orders, short vectors along both
  /// dimensions.
  void seedNarrowerVectors() {
    for (auto [index, variable] : llvm::enumerate(graph.variables)) {
      if (!isAccess(variable.op()) || variable.choices.size() == 1)
        continue;
      for (unsigned vector : {4, 2}) {
        const Layout *tiling = coalescedTiling(kernel, variable.op(), vector);
        if (tiling->is(Encoding::Blocked) &&
            hasSeveralDimensionOrders(variable))
          tiling =
              packedTiling(kernel.layouts, tiling, tiling->encoding->order[1]);
        seeds.push_back({{}, index, tiling});
      }
    }
  }

  static bool hasSeveralDimensionOrders(const Variable &variable) {
    std::optional<unsigned> fastest;
    for (Choice choice : variable.choices) {
      if (!choice.in->is(Encoding::Blocked))
        continue;
      unsigned dim = choice.in->encoding->order[0];
      if (fastest && fastest != dim)
        return true;
      fastest = dim;
    }
    return false;
  }

  /// Spreads the pending seeds, those of larger tensors first.
  void release(unsigned limit) {
    cap = limit;
    llvm::stable_sort(seeds, [](const Seed &a, const Seed &b) {
      return indexBits(a.layout->shape()) > indexBits(b.layout->shape());
    });
    for (const Seed &seed : std::exchange(seeds, {})) {
      const Encoding &root = seed.layout->encoding->unsliced();
      towardsOperand = root.kind == Encoding::DotOperand;
      // An FMA operand has a whole row or column per thread, which suits no
      // other op.
      if (towardsOperand && root.parent->kind == Encoding::Blocked)
        continue;
      visited.clear();
      if (seed.value)
        reach(seed.value, seed.layout);
      else
        offer(seed.variable, seed.layout, /*asOperand=*/true);
      for (size_t i = 0; i < queue.size(); ++i)
        spread(queue[i].first, queue[i].second);
      queue.clear();
    }
  }

  /// A seed gives each value one layout, or else transposes would multiply
  /// them. A vector gets one for each axis along which it is broadcast.
  void reach(Value value, const Layout *layout) {
    std::pair<Value, unsigned> visit(
        value, layout->is(Encoding::Slice) ? layout->encoding->slicedDim : 0);
    if (layout->known && !visited.contains(visit) &&
        reached.insert({value, layout}).second) {
      visited.insert(visit);
      queue.emplace_back(value, layout);
    }
  }

  void spread(Value value, const Layout *layout) {
    const Materialized &materialized = *graph.materialized(value);
    if (!materialized.producer.isFixed())
      offer(materialized.producer.variable, layout, /*asOperand=*/false);
    if (towardsOperand) {
      operandLayouts.insert(layout);
      return;
    }
    for (unsigned index : materialized.uses) {
      const Use &use = graph.uses[index];
      const Layout *atUse = use.consumer.isFixed() ? nullptr : layout;
      for (Operation *view : llvm::reverse(use.views))
        if (atUse) {
          auto choice = chooseByOperand(kernel.layouts, view, atUse);
          atUse = choice ? choice->out : nullptr;
        }
      if (atUse)
        offer(use.consumer.variable, atUse, use.side == &Choice::in);
    }
  }

  /// An operand's load may do without its buffer, if no two warps then fetch
  /// the same elements.
  bool suitsOperandLoads(const Variable &variable, Choice choice) const {
    return (towardsOperand && choice.in->linear.warpCopies() == 1) ||
           llvm::none_of(variable.ops, [&](Operation *op) {
             return kernel.expectations.mayLoadAsOperand(op);
           });
  }

  /// Narrower vectors can spare a matmul's tile its convert. No timing shows
  /// that this pays, so it is tried only in loops, where each barrier of the
  /// convert also stalls the next iteration.
  bool narrowsMatmulTile(const Variable &variable, Choice choice) const {
    auto isLong = [](int64_t size) { return size > 1; };
    return kernel.expectations.hasMatmul &&
           llvm::count_if(choice.in->shape(), isLong) > 1 &&
           llvm::any_of(variable.ops,
                        [&](Operation *op) {
                          return isa<LoadOp, StoreOp>(op) && !loopDepthOf(op) &&
                                 vectorWidth(kernel, op, choice.in->linear) <
                                     vectorWidth(kernel, op,
                                                 variable.present.in->linear);
                        }) &&
           isLegal(kernel, variable, variable.present);
  }

  void offer(unsigned index, const Layout *layout, bool asOperand) {
    Variable &variable = graph.variables[index];
    std::optional<Choice> choice =
        asOperand ? chooseByOperand(kernel.layouts, variable.op(), layout)
                  : chooseByResult(kernel.layouts, variable.op(), layout);
    if (!choice || llvm::is_contained(propagated[index], *choice))
      return;
    if (*choice != variable.choices.front()) {
      if (variable.choices.size() >= cap ||
          !isLegal(kernel, variable, *choice) ||
          !suitsOperandLoads(variable, *choice) ||
          narrowsMatmulTile(variable, *choice))
        return;
      variable.choices.push_back(*choice);
    }
    propagated[index].push_back(*choice);
    // An access may drop duplicate registers, but its neighbours need not.
    if (isAccess(variable.op()))
      choice = {layout, layout};

    for (unsigned use : variable.inputs)
      reach(graph.uses[use].source,
            graph.atSource(graph.uses[use], (*choice).*graph.uses[use].side));
    for (Value output : variable.outputs)
      reach(output, choice->out);
  }

  Kernel &kernel;
  Graph &graph;
  std::vector<Seed> seeds;
  unsigned cap = 0;
  /// Whether the current seed is a matmul operand's, which only flows
  /// backwards.
  bool towardsOperand = false;
  std::vector<std::pair<Value, const Layout *>> queue;
  DenseSet<std::pair<Value, unsigned>> visited;
  DenseSet<std::pair<Value, const Layout *>> reached;
  /// The choices of each variable that its neighbours have been offered.
  std::vector<SmallVector<Choice, 0>> propagated;
  DenseMap<std::pair<const Layout *, unsigned>, SmallVector<const Layout *>>
      variants;
  DenseSet<const Layout *> operandLayouts;
};

} // namespace

DenseSet<const Layout *> proposeCandidates(Kernel &kernel, Graph &graph) {
  return Propagation(kernel, graph).run();
}

} // namespace triton_ext
