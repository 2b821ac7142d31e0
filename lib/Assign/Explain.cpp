#include "Assign/Explain.h"

#include "Assign/Passes.h"
#include "IR/Json.h"
#include "IR/Ops.h"
#include "Lowering/Allocation.h"
#include "Lowering/Conversion.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Support/DebugStringHelper.h"

namespace triton_ext {
namespace {

namespace json = llvm::json;

/// Above what the costs call prohibitive, so that any way out is taken first.
constexpr double kForbidden = 1e11;
/// An alternative that costs this much more would not fit or not lower.
constexpr double kUnworkable = 1e8;

/// Nothing if we do not model one of the layouts.
std::optional<Conversion::Kind> loweringOf(Value value, const Layout *from,
                                           const Layout *to) {
  if (!from->known || !to->known)
    return std::nullopt;
  return classifyConversion(from->linear, to->linear,
                            elementBytes(value.getType()))
      .kind;
}

json::Object describeMove(Value value, const Layout *from, const Layout *to,
                          const Layouts &layouts) {
  return json::Object{
      {"shape", json::Array(shapeOf(value))},
      {"element", toJson(debugString(getElementTypeOrSelf(value)))},
      {"from", from ? json::Value(toJson(from, layouts)) : nullptr},
      {"to", toJson(to, layouts)}};
}

Operation *originOf(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getParentBlock()->getParentOp();
}

/// A value that some of its users need in another layout than its own.
struct Need {
  Value value;
  const Layout *from, *to;
  SmallVector<const Use *, 2> uses;
  double frequency = 0, cost = 0;
};

class Explainer {
public:
  Explainer(Kernel &kernel, const Graph &graph, Costs &costs,
            const Problem &problem, const Solution &solution)
      : layouts(kernel.layouts), graph(graph), costs(costs), problem(problem),
        solution(solution), chosen(needsOf(solution.labels)) {}

  json::Array run() {
    json::Array entries;
    for (const Need &need : chosen) {
      json::Object entry =
          describeMove(need.value, need.from, need.to, layouts);
      entry["cost"] = need.cost;
      entry["producer"] = describeEnd(originOf(need.value), producerOf(need));
      const Use &use = *need.uses.front();
      entry["consumer"] = describeEnd(use.operand->getOwner(), use.consumer);
      entry["alternative"] = alternativeTo(need);
      entries.push_back(std::move(entry));
    }
    return entries;
  }

private:
  Port producerOf(const Need &need) const {
    return graph.placed(need.value)->producer;
  }

  size_t labelsAt(Port port) const {
    return port.isFixed() ? 1 : graph.variables[port.variable].choices.size();
  }

  Choice choiceAt(Port port, unsigned label) const {
    return port.isFixed() ? Choice{port.fixed, port.fixed}
                          : graph.variables[port.variable].choices[label];
  }

  Choice choiceIn(ArrayRef<unsigned> labels, Port port) const {
    return choiceAt(port, port.isFixed() ? 0 : labels[port.variable]);
  }

  bool isConverted(Value value, const Layout *from, const Layout *to,
                   double frequency) {
    return from != to && !costs.isRebuilt(value, from, to, frequency);
  }

  std::vector<Need> needsOf(ArrayRef<unsigned> labels) {
    std::vector<Need> needs;
    for (const auto &[value, placed] : graph.values) {
      const Layout *from = choiceIn(labels, placed.producer).out;
      llvm::SmallMapVector<const Layout *, Need, 2> byLayout;
      for (unsigned index : placed.uses) {
        const Use &use = graph.uses[index];
        const Layout *to =
            graph.atSource(use, choiceIn(labels, use.consumer).*use.side);
        Need &need = byLayout.insert({to, {value, from, to, {}}}).first->second;
        need.uses.push_back(&use);
        need.frequency = std::max(need.frequency, costs.frequencies.of(use));
      }
      for (auto &[to, need] : byLayout)
        if (isConverted(value, from, to, need.frequency)) {
          need.cost = costs.convert(value, from, to, need.frequency);
          needs.push_back(need);
        }
    }
    return needs;
  }

  json::Object describeEnd(Operation *op, Port port) const {
    json::Object end = toJson(op);
    end["choices"] = labelsAt(port);
    return end;
  }

  /// Rules out every pair of labels that converts between the value and `use`.
  /// If the convert moved data, one that only renames registers is let through.
  /// False if no pair is left.
  bool forbid(const Need &need, const Use &use, Problem &narrowed) {
    auto isFree = [&](const Layout *from, const Layout *to) {
      return loweringOf(need.value, from, to) == Conversion::Registers;
    };
    bool allowsFree = !isFree(need.from, need.to);
    auto penalty = [&](unsigned row, unsigned column) {
      const Layout *from = choiceAt(producerOf(need), row).out;
      const Layout *to =
          graph.atSource(use, choiceAt(use.consumer, column).*use.side);
      bool converts = isConverted(need.value, from, to, need.frequency);
      return converts && !(allowsFree && isFree(from, to)) ? kForbidden : 0;
    };

    Port producer = producerOf(need), consumer = use.consumer;
    if (producer.isFixed() && consumer.isFixed())
      return false;
    if (producer.isFixed() || consumer.isFixed() ||
        producer.variable == consumer.variable) {
      std::vector<double> &node =
          narrowed.nodes[(producer.isFixed() ? consumer : producer).variable];
      for (auto [label, cost] : llvm::enumerate(node))
        cost += penalty(label, label);
      return true;
    }
    Problem::Edge edge{producer.variable, consumer.variable, {}};
    for (unsigned row = 0; row < labelsAt(producer); ++row)
      for (unsigned column = 0; column < labelsAt(consumer); ++column)
        edge.costs.push_back(penalty(row, column));
    narrowed.edges.push_back(std::move(edge));
    return true;
  }

  /// Null if no workable choice of layouts does without the convert.
  json::Value alternativeTo(const Need &need) {
    Problem narrowed = problem;
    for (const Use *use : need.uses)
      if (!forbid(need, *use, narrowed))
        return nullptr;
    Solution other = solve(narrowed);
    if (narrowed.costOf(other.labels) - solution.cost >= kUnworkable)
      return nullptr;
    return json::Object{
        {"extra_cost", problem.costOf(other.labels) - solution.cost},
        {"exact", other.exact},
        {"dearest_change", dearestChange(other.labels)}};
  }

  /// The op or the new convert that adds most to the cost under `labels`.
  json::Value dearestChange(ArrayRef<unsigned> labels) {
    json::Value dearest = nullptr;
    double most = 0;
    auto consider = [&](Operation *op, StringRef kind, double cost) {
      if (cost <= most)
        return;
      json::Object change = toJson(op);
      change["kind"] = kind;
      change["cost"] = most = cost;
      dearest = std::move(change);
    };
    for (auto [i, variable] : llvm::enumerate(graph.variables))
      consider(
          variable.merge ? variable.merge->owner : variable.op(), "op",
          costs.variable(variable, variable.choices[labels[i]]) -
              costs.variable(variable, variable.choices[solution.labels[i]]));

    llvm::MapVector<Value, double> added;
    for (const Need &need : needsOf(labels))
      added[need.value] += need.cost;
    for (const Need &need : chosen)
      added[need.value] -= need.cost;
    for (auto [value, cost] : added)
      consider(originOf(value), "convert", cost);
    return dearest;
  }

  Layouts &layouts;
  const Graph &graph;
  Costs &costs;
  const Problem &problem;
  const Solution &solution;
  std::vector<Need> chosen;
};

/// Triton's allocation has the last word on whether shared memory is used.
StringRef loweringName(Operation *convert, const Layout *from,
                       const Layout *to) {
  std::optional<Conversion::Kind> kind =
      loweringOf(convert->getResult(0), from, to);
  if (placeOf(convert))
    return kind == Conversion::WarpShared ? "shared memory, warp sync"
           : kind == Conversion::ClusterShared
               ? "shared memory, cluster barriers"
               : "shared memory, barriers";
  if (!kind)
    return "registers or shuffles";
  return kind == Conversion::Registers ? "registers" : "shuffles";
}

struct ListConvertsPass : ModulePass<ListConvertsPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ListConvertsPass)

  StringRef getArgument() const final { return "list-converts"; }

  void transform(ModuleOp module) {
    Layouts layouts(module.getContext());
    json::Array entries;
    for (Operation *op : opsInOrder(module)) {
      if (!changesLayout(op) && kindOf(op) != OpKind::LocalLoad)
        continue;
      Value result = op->getResult(0);
      const Layout *from = layouts.of(op->getOperand(0)),
                   *to = layouts.of(result);
      json::Object entry = describeMove(result, from, to, layouts);
      entry["source"] = toJson(op->getLoc());
      entry["input"] = toJson(originOf(op->getOperand(0)));
      entry["lowering"] = from ? loweringName(op, from, to) : "buffer";
      entries.push_back(std::move(entry));
    }
    Session::of(module.getContext()).report[getArgument()] = std::move(entries);
  }
};

} // namespace

json::Array explain(Kernel &kernel, const Graph &graph, Costs &costs,
                    const Problem &problem, const Solution &solution) {
  return Explainer(kernel, graph, costs, problem, solution).run();
}

std::unique_ptr<Pass> createListConvertsPass() {
  return std::make_unique<ListConvertsPass>();
}

} // namespace triton_ext
