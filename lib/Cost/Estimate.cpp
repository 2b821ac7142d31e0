// Prices finished code as it stands, so that stock's and ours can be compared.

#include "Cost/Costs.h"
#include "Lowering/Allocation.h"

namespace triton_ext {
namespace {

struct EstimateCostPass : ModulePass<EstimateCostPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EstimateCostPass)

  void transform(ModuleOp module) {
    Kernel kernel(module, {}, {});
    Graph graph(kernel);
    Costs costs(kernel, graph, {}, /*frugal=*/false);
    double cost = 0;
    for (Operation *op : opsInOrder(module))
      cost += costs.asItStands(op);
    findings() = llvm::json::Object{{"cost", cost},
                                    {"shared_bound", sharedBytesBound(module)}};
  }
};

} // namespace

std::unique_ptr<NamedPass> createEstimateCostPass() {
  return std::make_unique<EstimateCostPass>();
}

} // namespace triton_ext
