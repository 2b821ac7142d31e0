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
