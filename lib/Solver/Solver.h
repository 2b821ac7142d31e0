// Minimises a sum of node costs and edge matrices (PBQP). It knows nothing of
// layouts.
//
// Nodes with at most two neighbours are eliminated exactly. On what is left,
// message passing gives a solution and a lower bound, which usually meet; if
// not, it drops the labels that the bound rules out and branches on the rest.
#pragma once

#include <cstdint>
#include <vector>

namespace triton_ext {

struct Problem {
  /// Rules a label out. It exceeds the cost model's kProhibitive, so any other
  /// label is preferred.
  static constexpr double kForbidden = 1e11;

  struct Edge {
    unsigned from, to;
    /// Row-major, with a row for each label of `from`.
    std::vector<double> costs;
  };
  /// The cost of each label of each node.
  std::vector<std::vector<double>> nodes;
  /// Between different nodes; several may join the same two.
  std::vector<Edge> edges;

  double costOf(const std::vector<unsigned> &labels) const;
};

struct Solution {
  std::vector<unsigned> labels;
  double cost = 0;
  /// False if the search ran out of steps before proving this the cheapest.
  bool exact = true;
};

/// Steps are matrix entries visited, never time, so results are reproducible.
/// The default is a few tens of milliseconds beyond what the size itself needs.
Solution solve(const Problem &problem, uint64_t steps = 30'000'000);

} // namespace triton_ext
