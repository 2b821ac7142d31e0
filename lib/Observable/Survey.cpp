#include "Observable/Survey.h"

#include "Analysis/Combiners.h"
#include "Observable/Facts.h"
#include "Observable/Rounding.h"

namespace triton_ext {

Survey::Survey(ModuleOp module, bool corrects) {
  ControlFlow flow(module);
  Signs signs(module, flow);
  AxisInfo proved(module, flow, signs);
  AxisInfo stock(module, flow);
  AxisInfo believed = corrects ? findCorrections(module, flow, stock, proved,
                                                 signs, corrections)
                               : std::move(stock);
  marks = markOps(module, flow, proved, signs);

  SmallVector<Operation *> disagreeing;
  std::vector<Operation *> ops = opsInOrder(module);
  for (Operation *op : ops) {
    Exposure exposure;
    if (isa<ReduceOrScanOp>(op)) {
      Combiner combiner = classifyCombiner(op);
      if (!combiner.whyUnknown.empty())
        exposure.pin = combiner.copiesAgree ? Pin::Tree : Pin::AsymmetricTree;
      exposure.whyUnknown = combiner.whyUnknown;
      exposure.rounds = combiner.rounds;
      exposure.isSoleTerm = combiner.rounds && isSoleTermOfAccumulator(op);
      if (!combiner.copiesAgree)
        disagreeing.push_back(op);
    } else if (isUnrepeatable(op)) {
      exposure.pin = Pin::Effect;
    } else if (isa<StoreOp, AtomicOp>(op) && !marks.at(op).distinct &&
               !reducesIntoMemory(op)) {
      exposure.pin = Pin::Collision;
    }
    exposure.sharesProduct = addsSharedProduct(op);
    noteUnprovedFacts(believed, proved, op, exposure);
    if (exposure.isExposed())
      exposures[op] = std::move(exposure);
  }
  // Loops and branches follow the ops that they join.
  for (Operation *user : usersOfResults(disagreeing, flow))
    if ((isComputation(user) || isAccess(user)) && !changesLayout(user) &&
        exposures[user].pin == Pin::None)
      exposures[user].pin = Pin::Copies;

  for (auto [index, op] : llvm::enumerate(ops))
    if (auto found = exposures.find(op); found != exposures.end()) {
      found->second.id = index + 1;
      auto values = llvm::concat<Value>(op->getOperands(), op->getResults());
      if (auto tile = llvm::find_if(values, isTensor); tile != values.end())
        found->second.size = indexBits(shapeOf(*tile));
      else if (found->second.pin != Pin::Effect)
        exposures.erase(found);
    }
}

void Survey::write() const {
  writeMarks(marks);
  writeExposures(exposures);
  writeCorrections(corrections);
}

} // namespace triton_ext
