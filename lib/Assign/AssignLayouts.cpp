// Layout assignment: decide once, rewrite once.
//
//   1. Analyse   addresses, ordering and what later passes expect
//   2. Graph     one variable per op, with converts looked through
//   3. Propose   a bounded set of legal candidates for each variable
//   4. Solve     for the cheapest combination
//   5. Rewrite   retype, rebuild and convert; restore the order of accesses
//
// Only the last step, and the marking and removal of dead code before the
// first, change the module.

#include "Assign/Budget.h"
#include "Assign/Candidates.h"
#include "Assign/Explain.h"
#include "Assign/Formulate.h"
#include "Assign/Legality.h"
#include "Assign/Passes.h"
#include "Assign/Rewrite.h"
#include "IR/DeadCode.h"
#include "Lowering/Allocation.h"
#include "Order/Keeper.h"
#include "Stock/Mends.h"

#include <random>

namespace triton_ext {
namespace {

struct AssignLayoutsPass : ModulePass<AssignLayoutsPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AssignLayoutsPass)

  AssignLayoutsPass() = default;
  AssignLayoutsPass(const AssignLayoutsPass &other) : ModulePass(other) {}
  StringRef getArgument() const final { return "assign-layouts"; }

  Option<bool> beforeMatmul{*this, "before-matmul",
                            llvm::cl::desc("AccelerateMatmul has yet to run")};
  Option<bool> beforeEpilogue{
      *this, "before-epilogue",
      llvm::cl::desc("OptimizeEpilogue has yet to run")};
  Option<bool> afterStock{
      *this, "after-stock",
      llvm::cl::desc("The input is what RemoveLayoutConversions left")};
  Option<bool> keepOrder{
      *this, "keep-order",
      llvm::cl::desc("Reduces and scans must give stock's bits")};
  Option<bool> keepLayouts{
      *this, "keep-layouts",
      llvm::cl::desc("Change only the layouts that give wrong numbers")};
  Option<bool> disjoint{
      *this, "disjoint",
      llvm::cl::desc("Two arguments overlap only at the same offsets")};
  ListOption<uint64_t> held{
      *this, "held",
      llvm::cl::desc("What list-held-accesses gives for stock's code")};
  Option<unsigned> stages{
      *this, "stages",
      llvm::cl::desc("Stages of a pipeliner that has yet to run")};
  Option<bool> frugal{*this, "frugal",
                      llvm::cl::desc("Put less shared memory before speed")};
  Option<unsigned> randomSeed{
      *this, "random-seed",
      llvm::cl::desc("For tests: if not 0, take random legal layouts")};
  Option<bool> explains{*this, "explain",
                        llvm::cl::desc("Report why each convert is kept")};

  void transform(ModuleOp module) {
    Session &session = Session::of(module.getContext());
    session.disjoint = disjoint;
    OrderKeeper keeper(module, /*hasPlaceholders=*/!afterStock, disjoint);
    eraseDeadCode(module);
    Kernel kernel(module, {beforeMatmul, beforeEpilogue, stages},
                  {held, keepOrder && afterStock, keepLayouts});
    Graph graph(kernel);
    Costs costs(kernel, graph, proposeCandidates(kernel, graph), frugal);
    if (!afterStock) {
      reportNeedForStock(findOpWithoutLayout(graph));
      reportNeedForStock(findNeedForStock(module, keepOrder));
    }
    Problem problem = formulate(graph, costs);
    Solution solution = randomSeed ? pickAtRandom(problem)
                                   : solveWithinBudget(graph, costs, problem);
    if (explains)
      session.report["explain"] =
          explain(kernel, graph, costs, problem, solution);

    rewrite(kernel, graph, costs, solution.labels);
    eraseDeadCode(module);
    // That pass comes just before AccelerateMatmul.
    if (beforeMatmul)
      guardThreadLocality(module);
    Bypasses bypassed;
    for (Operation *op : opsInOrder(module))
      if (Operation *convert =
              kernel.expectations.bypassedConvert(op, kernel.layouts))
        bypassed[op] = convert;
    unsigned barriers = keeper.restore(std::move(bypassed));

    session.report[getArgument()] =
        llvm::json::Object{{"variables", graph.variables.size()},
                           {"cost", solution.cost},
                           {"exact", solution.exact},
                           {"barriers_added", barriers},
                           {"shared_bound", sharedBytesBound(module)},
                           {"shared_limit", kernel.target.sharedLimit}};
  }

  Solution pickAtRandom(const Problem &problem) const {
    std::mt19937 random(randomSeed);
    Solution solution;
    for (const std::vector<double> &node : problem.nodes)
      solution.labels.push_back(random() % node.size());
    solution.cost = problem.costOf(solution.labels);
    solution.exact = false;
    return solution;
  }
};

} // namespace

std::unique_ptr<Pass> createAssignLayoutsPass() {
  return std::make_unique<AssignLayoutsPass>();
}

} // namespace triton_ext
