#include "IR/Tags.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/Builders.h"

namespace triton_ext {

static constexpr StringLiteral kKey = "triton_ext.mark";

static DictionaryAttr tagsAt(Location location) {
  auto fused = dyn_cast<FusedLoc>(location);
  if (!fused || fused.getLocations().empty())
    return {};
  auto metadata = dyn_cast_or_null<DictionaryAttr>(fused.getMetadata());
  return metadata ? metadata.getAs<DictionaryAttr>(kKey) : nullptr;
}

void setTag(Operation *op, StringRef name, Attribute value) {
  Builder builder(op->getContext());
  NamedAttrList tags(tagsAt(op->getLoc()));
  tags.set(name, value);
  op->setLoc(FusedLoc::get(op->getContext(), {withoutTags(op->getLoc())},
                           builder.getDictionaryAttr(builder.getNamedAttr(
                               kKey, tags.getDictionary(op->getContext())))));
}

Attribute tagOf(Operation *op, StringRef name) {
  Attribute found;
  op->getLoc()->walk([&](Location location) {
    if (DictionaryAttr tags = tagsAt(location))
      found = tags.get(name);
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

Location withoutTags(Location location) {
  return tagsAt(location) ? cast<FusedLoc>(location).getLocations().front()
                          : location;
}

void eraseTags(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](FusedLoc location) -> std::optional<Attribute> {
    if (!tagsAt(location))
      return std::nullopt;
    return LocationAttr(withoutTags(location));
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/false,
                                        /*replaceLocs=*/true);
}

} // namespace triton_ext
