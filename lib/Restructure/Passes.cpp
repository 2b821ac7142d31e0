// The rewrites that change what a kernel computes with, and not only in which
// layouts. The checker knows no algebra, so each one's header argues why it
// keeps the values.

#include "IR/DeadCode.h"
#include "Restructure/DeferReduces.h"
#include "Restructure/NarrowLoads.h"

namespace triton_ext {
namespace {

/// Reports how many ops the rewrite took.
template <unsigned (*rewrite)(ModuleOp)>
struct RewritePass : ModulePass<RewritePass<rewrite>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RewritePass)

  void transform(ModuleOp module) {
    eraseDeadCode(module);
    this->findings() = rewrite(module);
  }
};

} // namespace

std::unique_ptr<NamedPass> createNarrowLoadsPass() {
  return std::make_unique<RewritePass<narrowLoads>>();
}

std::unique_ptr<NamedPass> createDeferReducesPass() {
  return std::make_unique<RewritePass<deferReduces>>();
}

} // namespace triton_ext
