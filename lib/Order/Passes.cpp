#include "Order/Passes.h"

#include "IR/ControlFlow.h"
#include "IR/Json.h"
#include "Lowering/Barriers.h"
#include "Order/Order.h"

namespace triton_ext {
namespace {

struct ListHeldAccessesPass : ModulePass<ListHeldAccessesPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ListHeldAccessesPass)

  StringRef getArgument() const final { return "list-held-accesses"; }

  void transform(ModuleOp module) {
    Layouts layouts(module.getContext());
    llvm::json::Array numbers;
    for (auto [mark, threads, firmly] :
         findHeldAccesses({module, readMarks(module)}, layouts)) {
      numbers.push_back(mark);
      numbers.push_back(threads);
      numbers.push_back(int(firmly));
    }
    Session::of(module.getContext()).report[getArgument()] = std::move(numbers);
  }
};

struct ListBarriersPass : ModulePass<ListBarriersPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ListBarriersPass)

  StringRef getArgument() const final { return "list-barriers"; }

  void transform(ModuleOp module) {
    Layouts layouts(module.getContext());
    Target target = Target::of(module);
    llvm::json::Array entries;
    for (Operation &function : *module.getBody()) {
      Barriers barriers(&function, layouts, target,
                        [](Operation *) { return false; });
      for (Operation *op : opsInOrder(&function)) {
        Fence fence = std::max(barriers.before(op), barriers.after(op));
        if (fence == Fence::None)
          continue;
        llvm::json::Object entry = toJson(op);
        entry["sure"] = isSure(fence);
        entries.push_back(std::move(entry));
      }
    }
    Session::of(module.getContext()).report[getArgument()] = std::move(entries);
  }
};

} // namespace

std::unique_ptr<Pass> createListHeldAccessesPass() {
  return std::make_unique<ListHeldAccessesPass>();
}

std::unique_ptr<Pass> createListBarriersPass() {
  return std::make_unique<ListBarriersPass>();
}

} // namespace triton_ext
