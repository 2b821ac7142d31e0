#include "Assign/Invariants.h"

#include "Assign/Legality.h"

namespace triton_ext {
namespace {

struct Phase {
  StringRef name;
  void require(bool holds, Operation *op, StringRef otherwise) const {
    if (!holds)
      refuse("after the phase '" + name + "', " + describe(op, otherwise));
  }
};

} // namespace

void verifyGraph(const Graph &graph) {
  Phase phase{"graph"};
  DenseSet<OpOperand *> used;
  for (auto [index, use] : llvm::enumerate(graph.uses)) {
    Operation *user = use.operand->getOwner();
    phase.require(used.insert(use.operand).second, user,
                  "has two uses for one operand");
    const Materialized *materialized = graph.materialized(use.source);
    phase.require(materialized ? llvm::is_contained(materialized->uses, index)
                               : graph.isCheap(use.source),
                  user, "uses a value that is neither materialized nor cheap");
  }
  for (const Variable &variable : graph.variables) {
    phase.require(variable.ops.empty() == bool(variable.merge),
                  graph.kernel.module,
                  "has a variable that is not either ops or a merge");
    for (Operation *op : variable.ops)
      for (OpOperand &operand : op->getOpOperands())
        phase.require(!isTensor(operand.get()) || used.contains(&operand), op,
                      "has an operand that the graph lacks");
  }
}

void verifyCandidates(const Graph &graph) {
  Phase phase{"propose"};
  for (const Variable &variable : graph.variables) {
    Operation *op = variable.owner();
    phase.require(!variable.choices.empty(), op, "has no choice");
    for (Choice choice : variable.choices) {
      phase.require(llvm::count(variable.choices, choice) == 1, op,
                    "has one choice twice");
      phase.require(choice.in->shape() == variable.present.in->shape(), op,
                    "has a choice of another shape");
      phase.require(variable.choices.size() == 1 ||
                        isLegal(graph.kernel, variable, choice),
                    op, "has an illegal choice");
    }
  }
}

void verifyProblem(const Graph &graph, const Problem &problem) {
  Phase phase{"formulate"};
  Operation *module = graph.kernel.module;
  auto areCosts = [](ArrayRef<double> costs) {
    return llvm::all_of(
        costs, [](double cost) { return std::isfinite(cost) && cost >= 0; });
  };
  phase.require(problem.nodes.size() >= graph.variables.size(), module,
                "has a variable without a node");
  for (auto [variable, node] : llvm::zip(graph.variables, problem.nodes))
    phase.require(node.size() == variable.choices.size() && areCosts(node),
                  variable.owner(), "lacks a cost for some choice");
  for (const Problem::Edge &edge : problem.edges)
    phase.require(edge.from != edge.to &&
                      std::max(edge.from, edge.to) < problem.nodes.size() &&
                      edge.costs.size() == problem.nodes[edge.from].size() *
                                               problem.nodes[edge.to].size() &&
                      areCosts(edge.costs),
                  module, "has an edge that does not fit its nodes");
}

void verifySolution(const Problem &problem, const Solution &solution) {
  constexpr double kRounding = 1e-6;
  if (!llvm::equal(solution.labels, problem.nodes,
                   [](unsigned label, ArrayRef<double> node) {
                     return label < node.size();
                   }) ||
      std::abs(problem.costOf(solution.labels) - solution.cost) >
          kRounding * (1 + solution.cost))
    refuse(
        "after the phase 'solve', the labels are not a solution at their cost");
}

void verifyRewrite(const Graph &graph, const Solution &solution) {
  Phase phase{"rewrite"};
  Layouts &layouts = graph.kernel.layouts;
  // A loop may have been recreated, so merges are left to the checker.
  auto isOp = [&](Port port) {
    return !port.isFixed() && !graph.variables[port.variable].merge;
  };
  for (const auto &[value, materialized] : graph.values)
    if (isOp(materialized.producer))
      phase.require(
          layouts.of(value) ==
              graph.chosenAt(materialized.producer, solution.labels).out,
          value.getDefiningOp(), "gives another layout than was chosen");
  for (const Use &use : graph.uses)
    if (isOp(use.consumer))
      phase.require(layouts.of(use.operand->get()) ==
                        graph.chosenAt(use.consumer, solution.labels).*use.side,
                    use.operand->getOwner(),
                    "takes another layout than was chosen");
  for (Operation *op : opsInOrder(graph.kernel.module))
    for (Value operand : op->getOperands())
      phase.require(operand.getParentBlock(), op,
                    "uses an op that is in no block");
}

} // namespace triton_ext
