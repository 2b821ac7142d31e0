// The passes that write and read probes. IR/Allocation.h explains those.

#include "IR/Allocation.h"
#include "IR/Text.h"

namespace triton_ext {
namespace {

struct WriteProbesPass : ModulePass<WriteProbesPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(WriteProbesPass)

  void transform(ModuleOp module) {
    OwningOpRef<ModuleOp> probes = createProbes(module);
    findings() = probes->getBody()->empty() ? "" : printModule(*probes);
  }
};

struct ReadProbesPass : ModulePass<ReadProbesPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ReadProbesPass)

  void transform(ModuleOp module) {
    llvm::json::Array sizes, rows;
    for (Operation &probe : *module.getBody()) {
      Extent extent = readProbe(&probe);
      sizes.push_back(extent.size);
      if (extent.rows)
        rows.push_back(extent.rows);
    }
    findings() = llvm::json::Object{{"sizes", std::move(sizes)},
                                    {"rows", std::move(rows)}};
  }
};

} // namespace

std::unique_ptr<NamedPass> createWriteProbesPass() {
  return std::make_unique<WriteProbesPass>();
}

std::unique_ptr<NamedPass> createReadProbesPass() {
  return std::make_unique<ReadProbesPass>();
}

} // namespace triton_ext
