// Prices finished code as it stands, so that stock's and ours can be compared.

#include "Cost/Costs.h"
#include "IR/Ops.h"
#include "Lowering/Faults.h"

namespace triton_ext {
namespace {

bool mayUpcastWrongly(Kernel &kernel, Operation *op) {
  if (kindOf(op) != OpKind::Upcast)
    return false;
  const Layout *in = kernel.layouts.of(op->getOperand(0)),
               *out = kernel.layouts.of(op->getResult(0));
  return !in->known || !out->known ||
         !upcastsCorrectly(op, in->linear, out->linear,
                           kernel.axes.varyingBits(op->getOperands().back()));
}

struct EstimateCostPass : ModulePass<EstimateCostPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EstimateCostPass)

  void transform(ModuleOp module) {
    Kernel kernel(module, {}, {});
    Graph graph(kernel);
    Costs costs(kernel, graph, {}, /*frugal=*/false);
    double cost = 0;
    bool doubtful = false;
    for (Operation *op : opsInOrder(module)) {
      cost += costs.asItStands(op);
      doubtful |= mayBeBeyondMending(kernel.target, op, kernel.layouts) ||
                  mayUpcastWrongly(kernel, op);
    }
    findings() = llvm::json::Object{{"cost", cost}, {"doubtful", doubtful}};
  }
};

} // namespace

std::unique_ptr<NamedPass> createEstimateCostPass() {
  return std::make_unique<EstimateCostPass>();
}

} // namespace triton_ext
