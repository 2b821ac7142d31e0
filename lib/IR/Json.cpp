#include "IR/Json.h"

#include "mlir/Support/DebugStringHelper.h"

namespace triton_ext {

llvm::json::Value toJson(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

llvm::json::Value toJson(Location location) {
  Location shown = location;
  location->walk([&](Location part) {
    auto position = dyn_cast<FileLineColRange>(part);
    StringRef file = position ? position.getFilename().getValue() : "";
    if (!position || file.contains("triton/language/") ||
        file.ends_with("triton_helpers.py"))
      return WalkResult::advance();
    shown = part;
    return WalkResult::interrupt();
  });
  return toJson(sourcePosition(shown));
}

llvm::json::Object toJson(Operation *op) {
  return llvm::json::Object{{"op", toJson(op->getName().getStringRef())},
                            {"source", toJson(op->getLoc())}};
}

llvm::json::Value basesToJson(const Layout *layout) {
  if (!layout || !layout->known)
    return nullptr;
  auto list = [](ArrayRef<Dims> points) {
    llvm::json::Array all;
    for (const Dims &point : points)
      all.push_back(llvm::json::Array(point));
    return all;
  };
  Encoding linear = asLinear(layout->linear);
  return llvm::json::Object{{"register", list(linear.reg)},
                            {"lane", list(linear.lane)},
                            {"warp", list(linear.warp)},
                            {"block", list(linear.block)}};
}

llvm::json::Object toJson(const Layout *layout, const Layouts &layouts) {
  return llvm::json::Object{
      {"spelling", toJson(debugString(layouts.attribute(layout->encoding)))},
      {"bases", basesToJson(layout)}};
}

} // namespace triton_ext
