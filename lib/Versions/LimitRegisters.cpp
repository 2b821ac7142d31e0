#include "Cost/Time.h"
#include "IR/Attributes.h"

namespace triton_ext {
namespace {

constexpr StringLiteral kLimit = "ttg.maxnreg";

struct LimitRegistersPass : ModulePass<LimitRegistersPass> {
  Option<unsigned> blocks{*this, "blocks", llvm::cl::init(1),
                          llvm::cl::desc("How many must fit a multiprocessor")};

  void transform(ModuleOp module) {
    if (!blocks)
      refuse("limit-registers needs at least one block");
    Target target = Target::of(module);
    // Only NVIDIA's assembler takes a limit, and the user's own stays.
    if (target.vendor != Target::Nvidia || module->hasAttr(kLimit))
      return;
    Machine machine(target);
    double registers = machine.registersPerThread(
        std::min<unsigned>(blocks, machine.maxBlocks()));
    if (registers < machine.registerLimit())
      module->setAttr(kLimit, Builder(module).getI32IntegerAttr(registers));
  }
};

} // namespace

std::unique_ptr<NamedPass> createLimitRegistersPass() {
  return std::make_unique<LimitRegistersPass>();
}

} // namespace triton_ext
