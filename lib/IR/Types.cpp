#include "IR/Types.h"

#include "Layout/LinearLayout.h"
#include "llvm/ADT/StringExtras.h"

namespace triton_ext {

StringRef pointeeName(Type type) {
  auto opaque = dyn_cast<OpaqueType>(getElementTypeOrSelf(type));
  StringRef text = opaque ? opaque.getTypeData() : "";
  return text.consume_front("ptr<") ? text : "";
}

bool isTensor(Value value) { return isa<RankedTensorType>(value.getType()); }

bool holdsPointers(Type type) { return !pointeeName(type).empty(); }

bool fitsBuffer(Value value) {
  Type element = getElementTypeOrSelf(value);
  return element.isIntOrFloat() && !element.isInteger(1);
}

unsigned elementBytes(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isIntOrFloat()
             ? std::clamp(element.getIntOrFloatBitWidth() / 8, 1u, 8u)
             : 8;
}

unsigned pointeeBytes(Type type) {
  // Every scalar type's name has its width as its first number.
  StringRef name = pointeeName(type);
  unsigned bits = 0;
  name = name.drop_until(llvm::isDigit);
  if (name.consumeInteger(10, bits))
    return 8;
  return std::clamp(bits / 8, 1u, 8u);
}

unsigned integerWidthOf(Value value) {
  auto type = dyn_cast<IntegerType>(getElementTypeOrSelf(value));
  return type ? type.getWidth() : 0;
}

uint64_t tensorBytes(Value value) {
  return uint64_t(elementBytes(value.getType())) << indexBits(shapeOf(value));
}

ArrayRef<int64_t> shapeOf(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? type.getShape() : ArrayRef<int64_t>();
}

} // namespace triton_ext
