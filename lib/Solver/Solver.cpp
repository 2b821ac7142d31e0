#include "Solver/Solver.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

namespace triton_ext {
namespace {

using Edge = Problem::Edge;
using Labels = std::vector<unsigned>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// Sweeps before giving up on the bound; every problem gets the first few free.
constexpr unsigned kMaxSweeps = 24, kFreeSweeps = 8;
constexpr unsigned kMaxDepth = 48;

/// Differences below this are rounding.
double tolerance(double cost) { return 1e-4 + 1e-11 * std::abs(cost); }

unsigned argmin(const std::vector<double> &costs) {
  return std::min_element(costs.begin(), costs.end()) - costs.begin();
}

/// An edge's matrix as seen from one of its ends.
struct View {
  View(Problem &problem, Edge &edge, unsigned node)
      : data(edge.costs.data()), other(edge.from == node ? edge.to : edge.from),
        size(problem.nodes[other].size()),
        ownStride(edge.from == node ? size : 1),
        otherStride(edge.from == node ? 1 : problem.nodes[node].size()) {}

  double &operator()(unsigned own, unsigned theirs) const {
    return data[own * ownStride + theirs * otherStride];
  }

  double *data;
  unsigned other, size, ownStride, otherStride;
};

/// Removes the nodes whose best label follows from their neighbours' labels.
class Reduction {
public:
  explicit Reduction(Problem input)
      : problem{std::move(input.nodes), {}}, links(problem.nodes.size()),
        gone(problem.nodes.size()) {
    for (Edge &edge : input.edges)
      connect(std::move(edge));
    pending.resize(links.size());
    std::iota(pending.rbegin(), pending.rend(), 0);
    while (!pending.empty()) {
      unsigned node = pending.back();
      pending.pop_back();
      if (!gone[node] &&
          (links[node].size() <= 2 || problem.nodes[node].size() == 1))
        eliminate(node);
    }
  }

  /// The cost of the eliminated nodes that no remaining label affects.
  double settled = 0;

  /// The connected parts of what is left, each with its nodes' numbers here.
  std::vector<std::pair<Problem, Labels>> cores() {
    std::vector<std::pair<Problem, Labels>> parts;
    Labels local(links.size());
    for (unsigned start = 0; start < links.size(); ++start) {
      if (gone[start])
        continue;
      auto &[core, members] = parts.emplace_back(Problem(), Labels{start});
      gone[start] = true;
      for (size_t i = 0; i < members.size(); ++i)
        for (auto [other, edge] : links[members[i]])
          if (!gone[other]) {
            gone[other] = true;
            members.push_back(other);
          }
      std::sort(members.begin(), members.end());
      for (unsigned node : members) {
        local[node] = core.nodes.size();
        core.nodes.push_back(problem.nodes[node]);
        for (auto [other, index] : links[node])
          if (Edge &edge = problem.edges[index]; other < node)
            core.edges.push_back(
                {local[edge.from], local[edge.to], std::move(edge.costs)});
      }
    }
    return parts;
  }

  /// Given the cores' labels, labels the eliminated nodes.
  void complete(Labels &labels) {
    for (auto node = order.rbegin(); node != order.rend(); ++node) {
      std::vector<double> &costs = problem.nodes[*node];
      for (auto [other, index] : links[*node]) {
        View edge(problem, problem.edges[index], *node);
        for (unsigned label = 0; label < costs.size(); ++label)
          costs[label] += edge(label, labels[other]);
      }
      labels[*node] = argmin(costs);
    }
  }

private:
  void connect(Edge edge) {
    auto [link, isNew] =
        links[edge.from].emplace(edge.to, problem.edges.size());
    if (isNew) {
      links[edge.to][edge.from] = problem.edges.size();
      problem.edges.push_back(std::move(edge));
      return;
    }
    View sum(problem, problem.edges[link->second], edge.from);
    for (unsigned row = 0; row < problem.nodes[edge.from].size(); ++row)
      for (unsigned column = 0; column < sum.size; ++column)
        sum(row, column) += edge.costs[row * sum.size + column];
  }

  void eliminate(unsigned node) {
    gone[node] = true;
    order.push_back(node);
    const std::vector<double> &costs = problem.nodes[node];
    std::vector<View> edges;
    for (auto [other, index] : links[node]) {
      edges.emplace_back(problem, problem.edges[index], node);
      links[other].erase(node);
      pending.push_back(other);
    }

    if (edges.empty() || costs.size() == 1) {
      settled += costs[argmin(costs)];
      for (const View &edge : edges)
        for (unsigned label = 0; label < edge.size; ++label)
          problem.nodes[edge.other][label] += edge(0, label);
    } else if (edges.size() == 1) {
      const View &edge = edges[0];
      for (unsigned label = 0; label < edge.size; ++label) {
        double best = kInfinity;
        for (unsigned own = 0; own < costs.size(); ++own)
          best = std::min(best, costs[own] + edge(own, label));
        problem.nodes[edge.other][label] += best;
      }
    } else {
      const View &a = edges[0], &b = edges[1];
      std::vector<double> through(a.size * b.size, kInfinity), row(b.size);
      for (unsigned own = 0; own < costs.size(); ++own) {
        for (unsigned j = 0; j < b.size; ++j)
          row[j] = costs[own] + b(own, j);
        for (unsigned i = 0; i < a.size; ++i) {
          double first = a(own, i), *best = &through[i * b.size];
          for (unsigned j = 0; j < b.size; ++j)
            best[j] = std::min(best[j], first + row[j]);
        }
      }
      connect({a.other, b.other, std::move(through)});
    }
  }

  Problem problem;
  /// For each node, its edge to each neighbour. An eliminated node keeps its
  /// own.
  std::vector<std::map<unsigned, unsigned>> links;
  std::vector<bool> gone;
  Labels pending, order;
};

/// Sequential tree-reweighted message passing (Kolmogorov, 2006). It shifts
/// cost between nodes and edges in place, leaving each labelling's total
/// unchanged.
class Relaxation {
public:
  explicit Relaxation(Problem &problem)
      : floors(problem.nodes), problem(problem), views(problem.nodes.size()) {
    for (Edge &edge : problem.edges) {
      views[edge.from].emplace_back(problem, edge, edge.from);
      views[edge.to].emplace_back(problem, edge, edge.to);
      size += edge.costs.size();
    }
    for (std::vector<double> &floor : floors)
      std::fill(floor.begin(), floor.end(), -kInfinity);
  }

  /// Raises the bounds, and returns the labelling that it reads off on the way.
  Labels sweep(bool forward) {
    unsigned count = problem.nodes.size();
    Labels labels(count);
    double total = 0;
    std::vector<double> given;
    for (unsigned i = 0; i < count; ++i) {
      unsigned node = forward ? i : count - 1 - i;
      std::vector<double> &costs = problem.nodes[node];
      auto isBehind = [&](const View &edge) {
        return (edge.other < node) == forward;
      };
      given = costs;
      size_t behind = 0;
      for (const View &edge : views[node]) {
        if (!isBehind(edge))
          continue;
        ++behind;
        for (unsigned own = 0; own < costs.size(); ++own) {
          given[own] += edge(own, labels[edge.other]);
          double least = kInfinity;
          for (unsigned theirs = 0; theirs < edge.size; ++theirs)
            least = std::min(least, edge(own, theirs));
          move(edge, costs, own, -least);
        }
      }
      labels[node] = argmin(given);

      double least = costs[argmin(costs)];
      for (unsigned own = 0; own < costs.size(); ++own)
        floors[node][own] =
            std::max(floors[node][own], bound + costs[own] - least);
      given = costs;
      double share = 1.0 / std::max(behind, views[node].size() - behind);
      for (const View &edge : views[node])
        if (!isBehind(edge))
          for (unsigned own = 0; own < costs.size(); ++own)
            move(edge, costs, own, share * given[own]);
      total += costs[argmin(costs)];
    }
    bound = total;
    return labels;
  }

  unsigned busiestNode() const {
    return std::max_element(views.begin(), views.end(),
                            [](const auto &a, const auto &b) {
                              return a.size() < b.size();
                            }) -
           views.begin();
  }

  /// `bound` is a lower bound on every labelling, and `floors[node][label]` on
  /// those that give the node that label.
  double bound = -kInfinity;
  std::vector<std::vector<double>> floors;
  uint64_t size = 0;

private:
  static void move(const View &edge, std::vector<double> &costs, unsigned own,
                   double amount) {
    costs[own] -= amount;
    for (unsigned theirs = 0; theirs < edge.size; ++theirs)
      edge(own, theirs) += amount;
  }

  Problem &problem;
  std::vector<std::vector<View>> views;
};

class Search {
public:
  explicit Search(uint64_t steps) : steps(steps) {}

  /// The best labelling, or any one if none costs less than `ceiling`.
  Labels minimise(Problem problem, double ceiling, unsigned depth) {
    Labels labels(problem.nodes.size());
    Reduction reduction(std::move(problem));
    auto cores = reduction.cores();
    for (auto &[core, members] : cores) {
      Labels part = minimiseCore(
          core, cores.size() == 1 ? ceiling - reduction.settled : kInfinity,
          depth);
      for (size_t i = 0; i < members.size(); ++i)
        labels[members[i]] = part[i];
    }
    reduction.complete(labels);
    return labels;
  }

  bool exact = true;

private:
  Labels minimiseCore(Problem &core, double ceiling, unsigned depth) {
    Relaxation relaxation(core);
    Labels best;
    double bestCost = kInfinity;
    auto consider = [&](Labels labels) {
      if (double cost = core.costOf(labels); cost < bestCost) {
        bestCost = cost;
        best = std::move(labels);
      }
    };
    auto canImprove = [&](double floor) {
      return floor < std::min(bestCost, ceiling) - tolerance(bestCost);
    };

    for (unsigned sweep = 0; sweep < kMaxSweeps; ++sweep) {
      double before = relaxation.bound;
      consider(relaxation.sweep(sweep % 2 == 0));
      if (!canImprove(relaxation.bound))
        return best;
      if (depth > 0 || sweep >= kFreeSweeps)
        steps -= std::min(steps, 3 * relaxation.size);
      bool stalled = relaxation.bound - before < (bestCost - before) / 50;
      if (sweep >= 2 && (stalled || !steps))
        break;
    }

    std::vector<Labels> kept(core.nodes.size());
    size_t before = 0, after = 0;
    for (unsigned node = 0; node < kept.size(); ++node) {
      for (unsigned label = 0; label < core.nodes[node].size(); ++label)
        if (canImprove(relaxation.floors[node][label]))
          kept[node].push_back(label);
      if (kept[node].empty())
        return best;
      before += core.nodes[node].size();
      after += kept[node].size();
    }

    // If few labels were pruned, branch on one node, likeliest label first.
    unsigned pivot = relaxation.busiestNode();
    const std::vector<double> &floors = relaxation.floors[pivot];
    std::vector<Labels> branches = {kept[pivot]};
    if (after > before * 3 / 4) {
      branches.clear();
      std::stable_sort(
          kept[pivot].begin(), kept[pivot].end(),
          [&](unsigned a, unsigned b) { return floors[a] < floors[b]; });
      for (unsigned label : kept[pivot])
        branches.push_back({label});
    }
    for (const Labels &branch : branches) {
      if (branch.size() == 1 && !canImprove(floors[branch[0]]))
        continue;
      if (!steps || depth == kMaxDepth) {
        exact = false;
        break;
      }
      steps -= std::min(steps, 4 * relaxation.size);
      kept[pivot] = branch;
      Labels labels = minimise(restricted(core, kept),
                               std::min(bestCost, ceiling), depth + 1);
      for (unsigned node = 0; node < labels.size(); ++node)
        labels[node] = kept[node][labels[node]];
      consider(std::move(labels));
    }
    return best;
  }

  static Problem restricted(const Problem &problem,
                            const std::vector<Labels> &kept) {
    Problem result;
    for (unsigned node = 0; node < kept.size(); ++node) {
      std::vector<double> &costs = result.nodes.emplace_back();
      for (unsigned label : kept[node])
        costs.push_back(problem.nodes[node][label]);
    }
    for (const Edge &edge : problem.edges) {
      Edge &copy = result.edges.emplace_back(Edge{edge.from, edge.to, {}});
      size_t columns = problem.nodes[edge.to].size();
      for (unsigned row : kept[edge.from])
        for (unsigned column : kept[edge.to])
          copy.costs.push_back(edge.costs[row * columns + column]);
    }
    return result;
  }

  uint64_t steps;
};

} // namespace

double Problem::costOf(const Labels &labels) const {
  double cost = 0;
  for (size_t node = 0; node < nodes.size(); ++node)
    cost += nodes[node][labels[node]];
  for (const Edge &edge : edges)
    cost +=
        edge.costs[labels[edge.from] * nodes[edge.to].size() + labels[edge.to]];
  return cost;
}

Solution solve(const Problem &problem, uint64_t steps) {
  Search search(steps);
  Labels labels = search.minimise(problem, kInfinity, 0);
  double cost = problem.costOf(labels);
  return {std::move(labels), cost, search.exact};
}

} // namespace triton_ext
