// Shows what our algebra makes of a layout, so that it can be compared with
// Triton's.

#include "Assign/Passes.h"
#include "IR/Json.h"

namespace triton_ext {
namespace {

struct DescribeLayoutsPass : ModulePass<DescribeLayoutsPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(DescribeLayoutsPass)

  StringRef getArgument() const final { return "describe-layouts"; }

  void transform(ModuleOp module) {
    Layouts layouts(module.getContext());
    llvm::json::Array described;
    for (Operation &function : *module.getBody())
      for (Region &body : function.getRegions())
        for (BlockArgument argument : body.getArguments())
          described.push_back(basesToJson(layouts.of(argument)));
    Session::of(module.getContext()).report[getArgument()] =
        std::move(described);
  }
};

} // namespace

std::unique_ptr<Pass> createDescribeLayoutsPass() {
  return std::make_unique<DescribeLayoutsPass>();
}

} // namespace triton_ext
