#include "Assign/Explain.h"

#include "Assign/Formulate.h"
#include "IR/Json.h"
#include "Lowering/Moves.h"

namespace triton_ext {
namespace {

namespace json = llvm::json;

/// An alternative that costs this much more would not fit or not lower.
constexpr double kUnworkable = 1e8;

class Explainer {
public:
  Explainer(Kernel &kernel, const Graph &graph, Costs &costs,
            const Problem &problem, const Solution &solution)
      : layouts(kernel.layouts), graph(graph), costs(costs), problem(problem),
        solution(solution), chosen(needsOf(solution.labels)) {}

  json::Array run() {
    json::Array entries;
    for (const Demand &need : chosen) {
      json::Object entry =
          describeMove(need.value, need.from, need.to, layouts);
      entry["cost"] = costOf(need);
      entry["producer"] = describeEnd(originOf(need.value), portOf(need));
      const Use &use = *need.uses.front();
      entry["consumer"] = describeEnd(use.operand->getOwner(), use.consumer);
      entry["alternative"] = alternativeTo(need);
      entries.push_back(std::move(entry));
    }
    return entries;
  }

private:
  Port portOf(const Demand &need) const {
    return graph.materialized(need.value)->producer;
  }

  std::vector<Demand> needsOf(ArrayRef<unsigned> labels) {
    std::vector<Demand> needs =
        costs.demandsOf(labels, /*skipsBypassed=*/false);
    std::erase_if(needs, [&](const Demand &need) {
      return costs.howSupplied(need.value, need.from, need.to,
                               need.frequency) != Supply::Converted;
    });
    return needs;
  }

  double costOf(const Demand &need) {
    return costs.convert(need.value, need.from, need.to, need.frequency);
  }

  json::Object describeEnd(Operation *op, Port port) const {
    json::Object end = toJson(op);
    end["choices"] = graph.countChoices(port);
    return end;
  }

  /// Rules out every pair of labels that converts between the value and `use`.
  /// If the convert moved data, one that only renames registers is let through.
  /// False if no pair is left.
  bool forbid(const Demand &need, const Use &use, Problem &narrowed) {
    auto isFree = [&](const Layout *from, const Layout *to) {
      return loweringOf(need.value, from, to) == Conversion::Registers;
    };
    bool allowsFree = !isFree(need.from, need.to);
    auto penalty = [&](unsigned row, unsigned column) {
      const Layout *from = graph.choiceAt(portOf(need), row).out;
      const Layout *to =
          graph.atSource(use, graph.choiceAt(use.consumer, column).*use.side);
      bool converts = costs.howSupplied(need.value, from, to, need.frequency) ==
                      Supply::Converted;
      return converts && !(allowsFree && isFree(from, to)) ? Problem::kForbidden
                                                           : 0;
    };

    Port producer = portOf(need), consumer = use.consumer;
    addPairCosts(narrowed, producer.variable, consumer.variable, penalty);
    return !producer.isFixed() || !consumer.isFixed();
  }

  /// Null if no workable choice of layouts does without the convert.
  json::Value alternativeTo(const Demand &need) {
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
        {"dearest_change", mostExpensiveChange(other.labels)}};
  }

  /// The op or the new convert that adds the most to the cost under `labels`.
  json::Value mostExpensiveChange(ArrayRef<unsigned> labels) {
    json::Value mostExpensive = nullptr;
    double most = 0;
    auto consider = [&](Operation *op, StringRef kind, double cost) {
      if (cost <= most)
        return;
      json::Object change = toJson(op);
      change["kind"] = kind;
      change["cost"] = most = cost;
      mostExpensive = std::move(change);
    };
    for (auto [i, variable] : llvm::enumerate(graph.variables))
      consider(
          variable.owner(), "op",
          costs.variable(variable, variable.choices[labels[i]]) -
              costs.variable(variable, variable.choices[solution.labels[i]]));

    llvm::MapVector<Value, double> added;
    for (const Demand &need : needsOf(labels))
      added[need.value] += costOf(need);
    for (const Demand &need : chosen)
      added[need.value] -= costOf(need);
    for (auto [value, cost] : added)
      consider(originOf(value), "convert", cost);
    return mostExpensive;
  }

  Layouts &layouts;
  const Graph &graph;
  Costs &costs;
  const Problem &problem;
  const Solution &solution;
  std::vector<Demand> chosen;
};

} // namespace

json::Array explain(Kernel &kernel, const Graph &graph, Costs &costs,
                    const Problem &problem, const Solution &solution) {
  return Explainer(kernel, graph, costs, problem, solution).run();
}

llvm::json::Array describeKeptTrees(const Kernel &kernel) {
  llvm::json::Array described;
  DenseSet<uint64_t> seen;
  for (Operation *op : opsInOrder(kernel.module)) {
    Exposure exposure = kernel.constraints.exposures.lookup(op);
    if (!exposure.keepsTree() || !kernel.staysAsInStock(op) ||
        !seen.insert(exposure.id).second)
      continue;
    llvm::json::Object entry = toJson(op);
    entry["reason"] = toJson(exposure.whyUnknown);
    described.push_back(std::move(entry));
  }
  return described;
}

} // namespace triton_ext
