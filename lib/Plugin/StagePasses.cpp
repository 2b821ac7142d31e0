// The passes that open and close the ttgir stage, and that prepare stock's own
// code for ours. Passes.def says what each is for.

#include "Check/Check.h"
#include "Check/Versions.h"
#include "Fetch/WaitingLoop.h"
#include "IR/Json.h"
#include "IR/Reports.h"
#include "IR/Tags.h"
#include "Loops/Normalize.h"
#include "Lowering/ReverseScans.h"
#include "Observable/Survey.h"
#include "Observable/Trees.h"
#include "Restructure/DeferReduces.h"
#include "Restructure/MergeStrided.h"
#include "Restructure/NarrowLoads.h"
#include "Restructure/SortPermuted.h"
#include "Stock/Needs.h"
#include "Stock/Screen.h"
#include "Stock/Workarounds.h"
#include "Versions/Sizes.h"

namespace triton_ext {
namespace {

void reportObservable(MLIRContext &context, StringRef how) {
  Session::of(&context).report["observes_layouts"] = toJson(how);
}

struct MarkOpsPass : ModulePass<MarkOpsPass> {
  Option<unsigned> threads{*this, "threads",
                           llvm::cl::desc("The number in a block")};
  Option<bool> keepOrder{
      *this, "keep-order",
      llvm::cl::desc("Reduces and scans must give stock's bits")};

  void transform(ModuleOp module) {
    reportNeedForStock(findNeedForStock(module, keepOrder));
    Survey survey(module, /*corrects=*/true);
    std::vector<Operation *> ops = opsInOrder(module);
    survey.write();
    StridedAccesses strided = surveyStridedAccesses(module);
    findings() = SurveyReport{
        .stallsStock = stallsStock(module, threads),
        .hasFalseFacts = !survey.corrections.empty(),
        .hasUnrepeatableOps = llvm::any_of(ops, isUnrepeatable),
        .isSimple = llvm::none_of(ops, getsLayoutsFromLaterPasses),
        .mayHaveEquivalentReduces =
            llvm::count_if(llvm::make_second_range(survey.exposures),
                           std::mem_fn(&Exposure::rounds)) > 1,
        .hasDot = llvm::any_of(ops, isMatmul),
        .mayNarrowLoads = loadsRuns(module),
        .mayDeferReduces = accumulatesReduces(module),
        .hasWaitingLoop = !findWaitingLoops(module).empty(),
        .hasTiledLoop = mayHaveTiledLoop(module),
        .hasSlowDivision = llvm::any_of(ops, isSlowDivision),
        .hasUnalignedSize = hasUnalignedSize(module),
        .mayMergeStrided = strided.withoutTest,
        .mayMergeStridedRows = strided.withTest,
        .maySortPermuted = mayHavePermutedAccess(module),
        .hasReverseScan = llvm::any_of(ops, isReverseScan),
        .addsTwoProducts = llvm::any_of(ops, [](Operation *op) {
          return isFloatSum(op) &&
                 llvm::all_of(op->getOperands(), productBehind);
        })};
    if (Operation *op = findExposedComputation(module, survey.exposures,
                                               /*treesOnly=*/true))
      reportObservable(getContext(),
                       describe(op, "needs stock's combining tree"));
  }
};

struct FinalizePass : ModulePass<FinalizePass> {
  Option<bool> disjoint{
      *this, "disjoint",
      llvm::cl::desc("Two arguments overlap only at the same offsets")};
  Option<bool> isReference{
      *this, "is-reference",
      llvm::cl::desc("The module is stock's code, so it differs in nothing")};
  Option<bool> keepTags{*this, "keep-tags",
                        llvm::cl::desc("Leave the tags to erase-tags")};
  Option<bool> keepOrder{
      *this, "keep-order",
      llvm::cl::desc("Its TTIR was rewritten, but must give stock's bits")};

  void transform(ModuleOp module) {
    Program ours{module, readMarks(module)}, stock;
    Reference reference{nullptr, /*hasPlaceholders=*/false, disjoint};
    if (ModuleOp finished = Session::of(&getContext()).reference) {
      stock = {finished, readMarks(finished)};
      reference.program = &stock;
    }
    // One of Triton's passes may have recreated a corrected op without hints.
    applyCorrections(module);
    if (auto change = isReference ? std::nullopt
                                  : findObservableChange(module, stock.module))
      reportObservable(getContext(), *change);
    if (auto change = keepOrder && stock.module
                          ? findChangedRounding(module, stock.module)
                          : std::nullopt)
      reportObservable(getContext(), *change);
    splitByteShuffles(module);
    Layouts layouts(&getContext());
    if (!isReference) {
      reportNeedForStock(findEarlyLoad(ours, reference));
      reportNeedForStock(findLostClusterBarrier(ours, reference, layouts));
    }
    double unordered = isReference ? 0 : countBarriers(module, layouts);
    // Stock's own code gets barriers too, where it has a race.
    unsigned added = restoreMemoryOrder(ours, reference, layouts);
    // A barrier that only takes the place of one of Triton's costs nothing.
    findings() = FinalizationReport{
        added,
        added && stock.module &&
            countBarriers(module, layouts) >
                std::max(unordered, countBarriers(stock.module, layouts))};
    if (auto shortfall = isReference && !added ? std::nullopt
                                               : findShortfall(ours, reference))
      refuse("the checker finds that the kernel falls short of stock's: " +
             *shortfall);
    if (!keepTags)
      eraseTags(module);
  }
};

} // namespace

std::unique_ptr<NamedPass> createMarkOpsPass() {
  return std::make_unique<MarkOpsPass>();
}

llvm::json::Value fixStockFaults(ModuleOp module) {
  applyCorrections(module);
  mergeCopiedEffects(module);
  guardThreadLocality(module);
  return nullptr;
}

llvm::json::Value findUnprovedFacts(ModuleOp module) {
  Survey survey(module, /*corrects=*/false);
  for (Operation *op : opsInOrder(module))
    if (Exposure found = survey.exposures.lookup(op);
        found.unprovedRuns || found.unprovedVector)
      return toJson(describe(op, "relies on a fact that is not proved"));
  return nullptr;
}

llvm::json::Value tryTest(ModuleOp module) {
  return findsPassingArguments(module);
}

llvm::json::Value unmark(ModuleOp module) {
  eraseTags(module);
  return nullptr;
}

std::unique_ptr<NamedPass> createFinalizePass() {
  return std::make_unique<FinalizePass>();
}

} // namespace triton_ext
