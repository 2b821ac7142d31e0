#include "Observable/Exposure.h"

#include "IR/ControlFlow.h"
#include "IR/Tags.h"

namespace triton_ext {

static constexpr StringLiteral kTag = "exposure", kReasonTag = "combiner";
static constexpr unsigned kFields = 9;

/// Tells an op from the helpers that inherit its location. All accesses are one
/// family, since a pass may replace one by another kind.
static int64_t familyOf(Operation *op) {
  return globalEffectOf(op) != Effect::None ? -1 : int64_t(infoOf(op).kind);
}

OpsById groupById(ModuleOp module, const Exposures &exposures) {
  OpsById groups;
  if (!exposures.empty())
    for (Operation *op : opsInOrder(module))
      if (auto found = exposures.find(op); found != exposures.end())
        groups[found->second.id].push_back(op);
  return groups;
}

const Layout *workingLayoutOf(Operation *op, Layouts &layouts) {
  if (AddressOperands address = addressOperandsOf(op))
    return layouts.of(address.tensor);
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    if (isTensor(value))
      return layouts.of(value);
  return nullptr;
}

Operation *findExposedComputation(ModuleOp module, const Exposures &exposures,
                                  bool treesOnly) {
  for (Operation *op : opsInOrder(module))
    if (auto found = exposures.find(op); found != exposures.end())
      if (found->second.keepsTree() ||
          (!treesOnly && found->second.unprovedRuns && !isAccess(op)))
        return op;
  return nullptr;
}

void writeExposures(const Exposures &exposures) {
  for (const auto &[op, exposure] : exposures) {
    Builder builder(op->getContext());
    setTag(
        op, kTag,
        builder.getDenseI64ArrayAttr(
            {familyOf(op), int64_t(exposure.id), int64_t(exposure.pin),
             exposure.rounds, exposure.isSoleTerm, exposure.sharesProduct,
             exposure.unprovedRuns, exposure.unprovedVector, exposure.size}));
    if (exposure.keepsTree())
      setTag(op, kReasonTag, builder.getStringAttr(exposure.whyUnknown));
  }
}

std::optional<Exposure> readExposure(Operation *op) {
  auto at = dyn_cast_or_null<DenseI64ArrayAttr>(tagOf(op, kTag));
  if (!at || at.size() != kFields || at[0] != familyOf(op) ||
      uint64_t(at[2]) > uint64_t(Pin::Effect))
    return std::nullopt;
  auto reason = dyn_cast_or_null<StringAttr>(tagOf(op, kReasonTag));
  bool combines = isa<ReduceOrScanOp>(op);
  return Exposure{uint64_t(at[1]), Pin(at[2]),      combines && at[3],
                  bool(at[4]),     bool(at[5]),     Basis(at[6]),
                  Basis(at[7]),    unsigned(at[8]), reason ? reason.str() : ""};
}

Pin pinOf(Operation *op) { return readExposure(op).value_or(Exposure()).pin; }

bool isRoundingReduce(Operation *op) {
  return readExposure(op).value_or(Exposure()).rounds;
}

Exposures readExposures(ModuleOp module) {
  Exposures exposures;
  for (Operation *op : opsInOrder(module))
    if (std::optional<Exposure> exposure = readExposure(op))
      exposures[op] = std::move(*exposure);
  return exposures;
}

} // namespace triton_ext
