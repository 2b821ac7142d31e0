// Prices finished code as it stands, so that stock's and ours can be compared.

#include "Analysis/Reordering.h"
#include "Cost/Costs.h"
#include "IR/Attributes.h"
#include "IR/Ops.h"
#include "Lowering/Allocation.h"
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

/// The shared memory that a block may use if one, two or more are to be
/// resident, up to as many as could be and would help.
llvm::json::Array sharedByBlocks(const Graph &graph) {
  // More warps than these hide little more latency.
  constexpr double kUsefulWarps = 32;
  const Kernel &kernel = graph.kernel;
  auto count = [&](StringRef name) {
    return std::max<double>(integerOf(kernel.module, name).value_or(1), 1);
  };
  double warps = count("ttg.num-warps");
  double registers = std::max(Pressure(graph).peak(), 1.0) * warps *
                     count("ttg.threads-per-warp");
  double most =
      std::min(kernel.target.registerFile() / registers, kUsefulWarps / warps);
  llvm::json::Array shares;
  for (unsigned blocks = 1; blocks <= std::max(most, 1.0); ++blocks)
    shares.push_back(kernel.target.sharedPerBlock(blocks));
  return shares;
}

struct EstimateCostPass : ModulePass<EstimateCostPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EstimateCostPass)

  void transform(ModuleOp module) {
    Kernel kernel(module, {}, {});
    Graph graph(kernel);
    Costs costs(kernel, graph, {}, /*frugal=*/false);
    double cost = 0;
    bool doubtful = partsKeysFromPayloads(module, kernel.layouts);
    for (Operation *op : opsInOrder(module)) {
      cost += costs.asItStands(op);
      doubtful |= mayBeBeyondMending(kernel.target, op, kernel.layouts) ||
                  mayUpcastWrongly(kernel, op);
    }
    findings() =
        llvm::json::Object{{"cost", cost},
                           {"doubtful", doubtful},
                           {"shared_bound", sharedBytesBound(module)},
                           {"shared_by_blocks", sharedByBlocks(graph)}};
  }
};

} // namespace

std::unique_ptr<NamedPass> createEstimateCostPass() {
  return std::make_unique<EstimateCostPass>();
}

} // namespace triton_ext
