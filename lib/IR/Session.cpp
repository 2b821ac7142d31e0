#include "IR/Session.h"

#include "mlir/IR/OpImplementation.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(triton_ext::Session)

namespace triton_ext {
namespace {

/// With aliases, Triton parses each layout once and not once per type.
struct LayoutAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;
  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    auto opaque = dyn_cast<OpaqueAttr>(attribute);
    if (!opaque || opaque.getDialectNamespace() != "ttg")
      return AliasResult::NoAlias;
    os << "layout";
    return AliasResult::FinalAlias;
  }
};

} // namespace

Session::Session(MLIRContext *context)
    : Dialect(getDialectNamespace(), context, TypeID::get<Session>()) {
  addInterfaces<LayoutAliases>();
}

void Session::reset() {
  disjoint = false;
  gpu = nullptr;
  reference = unchanged = nullptr;
  report.clear();
}

void NamedPass::runAndCheck(function_ref<void(ModuleOp)> transform) try {
  ModuleOp module = getOperation();
  if (!checker)
    return transform(module);
  ModuleOp &unchanged = Session::of(&getContext()).unchanged;
  OwningOpRef<ModuleOp> copy = unchanged ? nullptr : module.clone();
  ModuleOp before = unchanged ? unchanged : *copy;
  transform(module);
  using Compare = OperationEquivalence;
  if (Compare::isEquivalentTo(before, module, Compare::None))
    return;
  unchanged = nullptr;
  if (!Compare::isEquivalentTo(before, module, Compare::IgnoreLocations))
    if (std::optional<std::string> difference = checker(before, module))
      refuse("the checker rejects the result of " + argument + ": " +
             *difference);
} catch (const std::exception &error) {
  emitError(UnknownLoc::get(&getContext()), error.what());
  signalPassFailure();
}

std::string sourcePosition(Location location) {
  auto position = location->findInstanceOf<FileLineColRange>();
  if (!position)
    return "";
  return (position.getFilename().getValue() + ":" +
          Twine(position.getStartLine()) + ":" +
          Twine(position.getStartColumn()))
      .str();
}

std::string describe(Operation *op, const Twine &predicate) {
  std::string position = sourcePosition(op->getLoc());
  return (position + (position.empty() ? "'" : ": '") +
          op->getName().getStringRef() + "' " + predicate)
      .str();
}

void refuse(const Twine &reason) { throw Refusal(reason.str()); }

void refuse(Operation *op, const Twine &reason) {
  refuse(describe(op, reason));
}

} // namespace triton_ext
