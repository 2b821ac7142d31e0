#include "Lowering/Moves.h"

#include "IR/Json.h"
#include "IR/Types.h"
#include "mlir/Support/DebugStringHelper.h"

namespace triton_ext {

namespace json = llvm::json;

std::optional<Conversion::Kind> loweringOf(Value value, const Layout *from,
                                           const Layout *to) {
  if (!from->known || !to->known)
    return std::nullopt;
  return classifyConversion(from->linear, to->linear,
                            elementBytes(value.getType()))
      .kind;
}

json::Object describeMove(Value value, const Layout *from, const Layout *to,
                          const Layouts &layouts) {
  return json::Object{
      {"shape", json::Array(shapeOf(value))},
      {"element", toJson(debugString(getElementTypeOrSelf(value)))},
      {"from", from ? json::Value(toJson(from, layouts)) : nullptr},
      {"to", toJson(to, layouts)}};
}

Operation *originOf(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getParentBlock()->getParentOp();
}

} // namespace triton_ext
