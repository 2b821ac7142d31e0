// Shows what our tables make of ops, so that they can be compared with those
// that a release of Triton has.

#include "Assign/Passes.h"
#include "IR/OtherOps.h"

namespace triton_ext {
namespace {

struct DescribeOpsPass : ModulePass<DescribeOpsPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(DescribeOpsPass)

  DescribeOpsPass() = default;
  DescribeOpsPass(const DescribeOpsPass &other) : ModulePass(other) {}
  StringRef getArgument() const final { return "describe-ops"; }

  ListOption<std::string> names{*this, "names", llvm::cl::desc("The ops")};

  void transform(ModuleOp module) {
    constexpr StringLiteral kWords[] = {"ruled", "kept", "stock's", "unlisted"};
    llvm::json::Object described;
    for (const std::string &name : names)
      described[name] = kWords[unsigned(treatmentOf(name))];
    Session::of(module.getContext()).report[getArgument()] =
        std::move(described);
  }
};

} // namespace

std::unique_ptr<Pass> createDescribeOpsPass() {
  return std::make_unique<DescribeOpsPass>();
}

} // namespace triton_ext
