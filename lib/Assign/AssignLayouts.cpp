// Layout assignment: decide once, rewrite once.
//
//   Phase      Gives                                      In
//   analyse    addresses, order, what later passes expect Graph/Kernel.h
//   graph      a variable per op, converts looked through Graph/Graph.h
//   propose    a few legal candidates for each variable   Candidates.h
//   formulate  their costs, as a problem for the solver   Formulate.h
//   solve      the fastest combination                    Search.h
//   rewrite    the module in those layouts                Rewrite.h
//
// Before the first phase, dead code is removed and an unmarked module is
// marked. After the last, a few ops are hidden from Triton's later passes, and
// an unmarked module gets its memory order back. The phases between change
// nothing, and Invariants.h says what each one promises.

#include "Assign/Candidates.h"
#include "Assign/Dump.h"
#include "Assign/Explain.h"
#include "Assign/Formulate.h"
#include "Assign/Gathers.h"
#include "Assign/Invariants.h"
#include "Assign/Legality.h"
#include "Assign/Rewrite.h"
#include "Assign/Search.h"
#include "IR/Allocation.h"
#include "IR/DeadCode.h"
#include "IR/Json.h"
#include "Observable/Keeper.h"
#include "Stock/Workarounds.h"

#include <random>

namespace triton_ext {
namespace {

#ifdef TRITON_EXT_DEBUG
constexpr bool kIsDebugBuild = true;
#else
constexpr bool kIsDebugBuild = false;
#endif

struct AssignLayoutsPass : ModulePass<AssignLayoutsPass> {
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
  ListOption<uint64_t> equivalentReduces{
      *this, "equivalent-reduces",
      llvm::cl::desc("What list-equivalent-reduces gives for stock's code")};
  Option<unsigned> stages{
      *this, "stages",
      llvm::cl::desc("Stages of a pipeliner that has yet to run")};
  Option<bool> frugal{*this, "frugal",
                      llvm::cl::desc("Put less shared memory before speed")};
  Option<bool> fullGpu{
      *this, "full-gpu",
      llvm::cl::desc("Put the time on a full GPU before that of one wave")};
  Option<unsigned> randomSeed{
      *this, "random-seed",
      llvm::cl::desc("For tests: if not 0, take random legal layouts")};
  Option<bool> explains{*this, "explain",
                        llvm::cl::desc("Report why each convert is kept")};
  ListOption<std::string> dumps{
      *this, "dump", llvm::cl::desc("Report these phases' findings as text")};
  Option<bool> verifies{*this, "verify",
                        llvm::cl::desc("Check the invariants between phases"),
                        llvm::cl::init(kIsDebugBuild)};

  void transform(ModuleOp module) {
    Session &session = Session::of(module.getContext());
    session.disjoint = disjoint;
    Dump dump(dumps);
    MemoryOrderKeeper keeper(module, /*hasPlaceholders=*/!afterStock, disjoint);
    eraseDeadCode(module);
    Kernel kernel(module, {beforeMatmul, beforeEpilogue, stages},
                  {held,
                   keeper.isReference() ? findEquivalentReduces(module)
                                        : unflatten(equivalentReduces),
                   afterStock || keeper.isReference(), keepOrder && afterStock,
                   keepLayouts});
    dump.analysis(kernel);

    Graph graph(kernel);
    verify(verifyGraph, graph);
    dump.variables(graph);

    Costs costs(graph, proposeCandidates(kernel, graph),
                frugal    ? Objective::LeastSharedMemory
                : fullGpu ? Objective::FullGpu
                          : Objective::BothRegimes);
    verify(verifyCandidates, graph);
    dump.candidates(graph);
    if (!afterStock) {
      reportNeedForStock(findOpWithoutLayout(graph));
      reportNeedForStock(findNeedForStock(module, keepOrder));
      if (keeper.isReference())
        reportNeedForStock(
            findExposedComputation(module, kernel.constraints.exposures));
    }
    llvm::json::Array keptTrees = describeKeptTrees(kernel);

    Problem problem = formulate(graph, costs);
    verify(verifyProblem, graph, problem);
    dump.ownCosts(graph, costs);

    Solution solution = randomSeed ? pickAtRandom(problem)
                                   : solveForTime(graph, costs, problem);
    verify(verifySolution, problem, solution);
    dump.winners(graph, costs, problem, solution);
    if (explains)
      session.report["explain"] =
          explain(kernel, graph, costs, problem, solution);

    rewrite(kernel, graph, costs, solution.labels);
    verify(verifyRewrite, graph, solution);
    eraseDeadCode(module);
    dump.converts(kernel);
    if (!dumps.empty())
      session.report["dump"] = toJson(dump.finish(kernel.layouts));

    // That pass comes just before AccelerateMatmul.
    if (beforeMatmul) {
      guardThreadLocality(module);
      keepCheapGathers(module, costs);
    }
    if (!keepLayouts)
      wrapSharedGathers(module, kernel.layouts, beforeMatmul);
    Bypasses bypassed;
    for (Operation *op : opsInOrder(module))
      if (Operation *convert =
              kernel.expectations.bypassedConvert(op, kernel.layouts))
        bypassed[op] = convert;
    unsigned barriers = keeper.restore(std::move(bypassed));

    findings() = llvm::json::Object{{"variables", graph.variables.size()},
                                    {"cost", solution.cost},
                                    {"exact", solution.exact},
                                    {"barriers_added", barriers},
                                    {"kept_trees", std::move(keptTrees)}};
  }

  void verify(auto invariants, const auto &...results) const {
    if (verifies)
      invariants(results...);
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

std::unique_ptr<NamedPass> createAssignLayoutsPass() {
  return std::make_unique<AssignLayoutsPass>();
}

} // namespace triton_ext
