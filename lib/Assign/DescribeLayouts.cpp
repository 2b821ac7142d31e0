// Shows what our algebra makes of a layout, so that it can be compared with
// Triton's.

#include "Assign/Passes.h"
#include "IR/Layouts.h"

namespace triton_ext {
namespace {

llvm::json::Value describe(const Layout *layout) {
  if (!layout || !layout->known)
    return nullptr;
  auto toJson = [](ArrayRef<Dims> points) {
    llvm::json::Array list;
    for (const Dims &point : points)
      list.push_back(llvm::json::Array(point));
    return list;
  };
  Encoding linear = asLinear(layout->linear);
  return llvm::json::Object{{"register", toJson(linear.reg)},
                            {"lane", toJson(linear.lane)},
                            {"warp", toJson(linear.warp)},
                            {"block", toJson(linear.block)}};
}

struct DescribeLayoutsPass : ModulePass<DescribeLayoutsPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(DescribeLayoutsPass)

  StringRef getArgument() const final { return "describe-layouts"; }

  void transform(ModuleOp module) {
    Layouts layouts(module.getContext());
    llvm::json::Array described;
    for (Operation &function : *module.getBody())
      for (Region &body : function.getRegions())
        for (BlockArgument argument : body.getArguments())
          described.push_back(describe(layouts.of(argument)));
    Session::of(module.getContext()).report[getArgument()] =
        std::move(described);
  }
};

} // namespace

std::unique_ptr<Pass> createDescribeLayoutsPass() {
  return std::make_unique<DescribeLayoutsPass>();
}

} // namespace triton_ext
