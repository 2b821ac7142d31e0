#include "Assign/Formulate.h"

namespace triton_ext {
namespace {

/// Breaks ties in favour of the input, so that a second run changes nothing.
constexpr double kChange = 0.001;
/// More than kProhibitive.
constexpr double kImpossible = 1e10;

/// A node and the layout that each of its labels gives a value. A fixed port
/// has one layout and no node.
struct End {
  unsigned node;
  SmallVector<const Layout *, 16> layouts;
  double frequency = 0;
};

class Formulation {
public:
  Formulation(const Graph &graph, Costs &costs)
      : graph(graph), expectations(graph.kernel.expectations), costs(costs) {}

  Problem run() {
    for (const Variable &variable : graph.variables) {
      std::vector<double> &node = problem.nodes.emplace_back();
      for (Choice choice : variable.choices)
        node.push_back(costs.variable(variable, choice) +
                       (choice == variable.present ? 0 : kChange));
    }
    for (const Use &use : graph.uses)
      if (graph.isCheap(use.source) && !use.consumer.isFixed())
        for (auto [cost, layout] :
             llvm::zip(problem.nodes[use.consumer.variable],
                       consumerEnd(use).layouts))
          cost += costs.rematerialize(use.source, layout) /
                  graph.fanOut(use.source);
    for (const auto &[value, materialized] : graph.values)
      addValue(value, materialized);
    return std::move(problem);
  }

private:
  End endOf(Port port, const Layout *Choice::*side) const {
    End end{port.variable, {}};
    for (unsigned label = 0; label < graph.countChoices(port); ++label)
      end.layouts.push_back(graph.choiceAt(port, label).*side);
    return end;
  }

  End consumerEnd(const Use &use) {
    End end = endOf(use.consumer, use.side);
    for (const Layout *&layout : end.layouts)
      layout = graph.atSource(use, layout);
    end.frequency = costs.frequencyOf(use);
    return end;
  }

  void addValue(Value value, const Materialized &materialized) {
    End producer = endOf(materialized.producer, &Choice::out);
    SmallVector<End, 2> consumers;
    for (unsigned index : materialized.uses) {
      const Use &use = graph.uses[index];
      End end = consumerEnd(use);
      if (use.views.empty() && expectations.isEpilogueValue(*use.operand)) {
        addPairCosts(
            problem, producer.node, end.node,
            [&](unsigned row, unsigned column) {
              const Layout *from = producer.layouts[row],
                           *to = end.layouts[column];
              return expectations.bypassesConvert(*use.operand, from, to)
                         ? 0
                         : costs.supply(value, from, to, end.frequency);
            });
        continue;
      }
      auto same = llvm::find_if(consumers, [&](const End &other) {
        return other.node == end.node && other.layouts == end.layouts;
      });
      if (same == consumers.end())
        consumers.push_back(std::move(end));
      else
        same->frequency = std::max(same->frequency, end.frequency);
    }
    bool anyFree = llvm::any_of(
        consumers, [](const End &end) { return end.node != Port::kFixed; });
    if (consumers.size() > 1 && anyFree)
      return addRelay(value, producer, consumers);
    for (const End &consumer : consumers)
      addPairCosts(problem, producer.node, consumer.node,
                   [&](unsigned row, unsigned column) {
                     return costs.supply(value, producer.layouts[row],
                                         consumer.layouts[column],
                                         consumer.frequency);
                   });
  }

  /// A convert is paid for once, however many ops use it. Edges cannot express
  /// that, so a relay node goes between the producer and its users. Its first
  /// labels pass the producer's layout on, and the others are the layouts that
  /// several users share.
  void addRelay(Value value, const End &producer, ArrayRef<End> consumers) {
    End relay{unsigned(problem.nodes.size()), producer.layouts};
    llvm::SmallMapVector<const Layout *, unsigned, 32> votes;
    for (const End &consumer : consumers) {
      for (const Layout *layout : consumer.layouts)
        ++votes[layout];
      relay.frequency = std::max(relay.frequency, consumer.frequency);
    }
    unsigned passing = relay.layouts.size();
    for (auto [layout, count] : votes)
      if (count > 1)
        relay.layouts.push_back(layout);
    problem.nodes.emplace_back(relay.layouts.size(), 0.0);

    addPairCosts(
        problem, producer.node, relay.node, [&](unsigned row, unsigned label) {
          return label >= passing
                     ? costs.supply(value, producer.layouts[row],
                                    relay.layouts[label], relay.frequency)
                 : label == row ? 0
                                : kImpossible;
        });
    for (const End &consumer : consumers) {
      // Triton folds chains of converts, so a user in a third layout really
      // converts from the producer's. A shared label does not tell that layout,
      // so charge at least the mean over the passing labels, which are visited
      // first.
      SmallVector<double, 16> usual(consumer.layouts.size());
      addPairCosts(problem, relay.node, consumer.node,
                   [&](unsigned label, unsigned column) {
                     const Layout *from = relay.layouts[label],
                                  *to = consumer.layouts[column];
                     double cost =
                         costs.supply(value, from, to, consumer.frequency);
                     if (label < passing)
                       usual[column] += cost / passing;
                     else if (from != to)
                       cost = std::max(cost, usual[column]);
                     return cost;
                   });
    }
  }

  const Graph &graph;
  const Expectations &expectations;
  Costs &costs;
  Problem problem;
};

} // namespace

void addPairCosts(Problem &problem, unsigned from, unsigned to,
                  function_ref<double(unsigned, unsigned)> cost) {
  bool fromFixed = from == Port::kFixed, toFixed = to == Port::kFixed;
  if (fromFixed && toFixed)
    return;
  if (fromFixed || toFixed || from == to) {
    std::vector<double> &node = problem.nodes[fromFixed ? to : from];
    for (unsigned label = 0; label < node.size(); ++label)
      node[label] += cost(fromFixed ? 0 : label, toFixed ? 0 : label);
    return;
  }
  size_t rows = problem.nodes[from].size(), columns = problem.nodes[to].size();
  Problem::Edge &edge = problem.edges.emplace_back(Problem::Edge{from, to, {}});
  edge.costs.reserve(rows * columns);
  for (unsigned row = 0; row < rows; ++row)
    for (unsigned column = 0; column < columns; ++column)
      edge.costs.push_back(cost(row, column));
}

Problem formulate(const Graph &graph, Costs &costs) {
  return Formulation(graph, costs).run();
}

} // namespace triton_ext
