#include "Assign/Dump.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace triton_ext {

static constexpr std::array<StringRef, 7> kPhases = {
    "analyse", "graph", "propose", "formulate", "solve", "rewrite", "all"};

static std::string place(Operation *op) {
  return (nameOf(op) + " at " + sourcePosition(op->getLoc())).str();
}

Dump::Dump(ArrayRef<std::string> phases) : phases(phases) {
  for (const std::string &phase : phases)
    if (!llvm::is_contained(kPhases, phase))
      refuse("cannot dump '" + phase + "'; the phases are " +
             llvm::join(kPhases, ", "));
}

bool Dump::begin(StringRef phase) {
  bool wanted =
      llvm::is_contained(phases, phase) || llvm::is_contained(phases, "all");
  if (wanted)
    os << "== " << phase << "\n";
  return wanted;
}

std::string Dump::nameOf(const Layout *layout) {
  if (!layout)
    return "scalars";
  named.insert(layout->encoding);
  return "L" +
         std::to_string(llvm::find(named, layout->encoding) - named.begin());
}

void Dump::analysis(Kernel &kernel) {
  if (!begin("analyse"))
    return;
  for (AccessOp op : opsOfType<AccessOp>(kernel.module)) {
    if (!isTensor(op.getPtr()))
      continue;
    os << place(op) << ": widest vectors";
    for (unsigned dim = 0; dim < op.getShape().size(); ++dim)
      os << ' ' << kernel.axes.maxVector(op, dim);
    if (Operation *leader = kernel.ordering.leaderOf(op);
        leader != op.getOperation())
      os << ", tied to " << place(leader);
    if (kernel.ordering.mayBeClobbered(op))
      os << ", may be clobbered";
    if (kernel.ordering.isPinned(op))
      os << ", pinned for memory order";
    if (kernel.constraints.isPinned(op))
      os << ", pinned as observable";
    if (kernel.expectations.keepsLayout(op))
      os << ", pinned for a later pass";
    if (op->getNumResults() && kernel.expectations.isStaged(op->getResult(0)))
      os << ", staged";
    os << '\n';
  }
}

void Dump::variables(const Graph &graph) {
  if (!begin("graph"))
    return;
  for (auto [index, variable] : llvm::enumerate(graph.variables)) {
    os << 'v' << index << ' ' << place(variable.owner());
    llvm::ListSeparator comma(", ", ": uses ");
    for (unsigned use : variable.inputs) {
      Port port = graph.materialized(graph.uses[use].source)->producer;
      os << comma
         << (port.isFixed() ? "pinned " + nameOf(port.fixed)
                            : "v" + std::to_string(port.variable));
    }
    os << '\n';
  }
}

void Dump::eachChoice(const Graph &graph,
                      function_ref<void(unsigned, unsigned)> rest) {
  for (auto [index, variable] : llvm::enumerate(graph.variables)) {
    os << 'v' << index << ' ' << place(variable.owner()) << '\n';
    for (auto [label, choice] : llvm::enumerate(variable.choices)) {
      std::string name = nameOf(choice.in);
      if (choice.out != choice.in)
        name += " -> " + nameOf(choice.out);
      os << llvm::formatv("  {0,-14} ", name);
      rest(index, label);
      os << '\n';
    }
  }
}

void Dump::candidates(const Graph &graph) {
  if (begin("propose"))
    eachChoice(graph, [&](unsigned index, unsigned label) {
      const Variable &variable = graph.variables[index];
      os << "elements a thread: "
         << variable.choices[label].in->linear.elementsPerThread();
      if (variable.choices[label] == variable.present)
        os << ", as in the input";
    });
}

void Dump::ownCosts(const Graph &graph, Costs &costs) {
  if (begin("formulate"))
    eachChoice(graph, [&](unsigned index, unsigned label) {
      const Variable &variable = graph.variables[index];
      os << llvm::formatv("costs {0:f1}",
                          costs.variable(variable, variable.choices[label]));
    });
}

void Dump::winners(const Graph &graph, Costs &costs, const Problem &problem,
                   const Solution &solution) {
  if (!begin("solve"))
    return;
  os << llvm::formatv("total {0:f1}, {1}\n", solution.cost,
                      solution.exact ? "proved the cheapest" : "not proved");
  auto own = [&](unsigned index, unsigned label) {
    const Variable &variable = graph.variables[index];
    return costs.variable(variable, variable.choices[label]);
  };
  eachChoice(graph, [&](unsigned index, unsigned label) {
    os << llvm::formatv("costs {0,8:f1}  ", own(index, label));
    if (label == solution.labels[index]) {
      os << "chosen";
      return;
    }
    Problem forced = problem;
    for (auto [other, cost] : llvm::enumerate(forced.nodes[index]))
      cost += other == label ? 0 : Problem::kForbidden;
    std::vector<unsigned> labels = solve(forced).labels;
    auto more = [&](unsigned at) {
      return own(at, labels[at]) - own(at, solution.labels[at]);
    };
    double all = problem.costOf(labels) - solution.cost, ops = 0;
    for (unsigned at = 0; at < graph.variables.size(); ++at)
      ops += more(at);
    os << llvm::formatv("loses by {0:f1}: here {1:f1}, at other ops {2:f1}, in "
                        "converts and rematerialization {3:f1}",
                        all, more(index), ops - more(index), all - ops);
  });
}

void Dump::converts(Kernel &kernel) {
  if (!begin("rewrite"))
    return;
  for (Operation *op : opsInOrder(kernel.module))
    if (changesLayout(op)) {
      os << place(op) << ": " << nameOf(kernel.layouts.ofSource(op));
      os << " -> " << nameOf(kernel.layouts.ofResult(op)) << '\n';
    }
}

std::string Dump::finish(const Layouts &layouts) {
  os << "== layouts\n";
  for (auto [index, encoding] : llvm::enumerate(named))
    os << 'L' << index << " = " << layouts.attribute(encoding) << '\n';
  return text;
}

} // namespace triton_ext
