// The passes that write and read probes. IR/Allocation.h explains those.

#include "IR/Allocation.h"
#include "IR/Text.h"

namespace triton_ext {

llvm::json::Value writeProbes(ModuleOp module) {
  OwningOpRef<ModuleOp> probes = createProbes(module);
  return probes->getBody()->empty() ? "" : printModule(*probes);
}

llvm::json::Value readProbes(ModuleOp module) {
  llvm::json::Array sizes, rows;
  for (Operation &probe : *module.getBody()) {
    Extent extent = readProbe(&probe);
    sizes.push_back(extent.size);
    if (extent.rows)
      rows.push_back(extent.rows);
  }
  return llvm::json::Object{{"sizes", std::move(sizes)},
                            {"rows", std::move(rows)}};
}

} // namespace triton_ext
