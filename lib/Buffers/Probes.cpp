// The two halves of asking Triton for sizes; Lowering/Allocation.h says how.

#include "Buffers/Passes.h"
#include "IR/Text.h"
#include "Lowering/Allocation.h"

namespace triton_ext {
namespace {

struct WriteProbesPass : ModulePass<WriteProbesPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(WriteProbesPass)

  StringRef getArgument() const final { return "write-probes"; }

  void transform(ModuleOp module) {
    OwningOpRef<ModuleOp> probes = createProbes(module);
    Session::of(module.getContext()).report[getArgument()] =
        probes->getBody()->empty() ? "" : printModule(*probes);
  }
};

struct ReadProbesPass : ModulePass<ReadProbesPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ReadProbesPass)

  StringRef getArgument() const final { return "read-probes"; }

  void transform(ModuleOp module) {
    llvm::json::Array sizes, rows;
    for (Operation &probe : *module.getBody()) {
      Extent extent = readProbe(&probe);
      sizes.push_back(extent.size);
      if (extent.rows)
        rows.push_back(extent.rows);
    }
    Session::of(module.getContext()).report[getArgument()] = llvm::json::Object{
        {"sizes", std::move(sizes)}, {"rows", std::move(rows)}};
  }
};

} // namespace

std::unique_ptr<Pass> createWriteProbesPass() {
  return std::make_unique<WriteProbesPass>();
}

std::unique_ptr<Pass> createReadProbesPass() {
  return std::make_unique<ReadProbesPass>();
}

} // namespace triton_ext
