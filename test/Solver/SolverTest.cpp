// Checks the solver against brute force on small random problems, and prints
// how many of them needed more than elimination and the first bound.

#include "Solver/Solver.h"

#include <cmath>
#include <cstdio>
#include <random>

using namespace triton_ext;

static Problem randomProblem(std::mt19937 &random) {
  Problem problem;
  problem.nodes.resize(2 + random() % 7);
  for (std::vector<double> &node : problem.nodes)
    for (unsigned labels = 1 + random() % 4; labels; --labels)
      node.push_back(random() % 20);
  unsigned count = problem.nodes.size();
  for (unsigned edges = random() % (5 * count); edges; --edges) {
    unsigned from = random() % count;
    unsigned to = (from + 1 + random() % (count - 1)) % count;
    std::vector<double> costs(problem.nodes[from].size() *
                              problem.nodes[to].size());
    for (double &cost : costs)
      cost = random() % 40 ? random() % 30 : 1e9;
    problem.edges.push_back({from, to, costs});
  }
  return problem;
}

static double bruteForce(const Problem &problem,
                         std::vector<unsigned> &labels) {
  if (labels.size() == problem.nodes.size())
    return problem.costOf(labels);
  double best = INFINITY;
  for (unsigned label = 0; label < problem.nodes[labels.size()].size();
       ++label) {
    labels.push_back(label);
    best = std::min(best, bruteForce(problem, labels));
    labels.pop_back();
  }
  return best;
}

int main() {
  unsigned hard = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    Problem problem = randomProblem(random);
    std::vector<unsigned> labels;
    double best = bruteForce(problem, labels);
    Solution full = solve(problem), hurried = solve(problem, /*steps=*/0);
    hard += !hurried.exact;
    if (!full.exact || full.cost != best ||
        full.cost != problem.costOf(full.labels) ||
        (hurried.exact && hurried.cost != best)) {
      std::printf("seed %u: %g and %g, where the best is %g\n", seed, full.cost,
                  hurried.cost, best);
      return 1;
    }
  }
  std::printf("%u\n", hard);
}
