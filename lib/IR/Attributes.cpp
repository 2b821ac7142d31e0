#include "IR/Attributes.h"

#include "IR/Types.h"

namespace triton_ext {

StringRef stringOf(Operation *op, StringRef name) {
  auto text = dyn_cast_or_null<StringAttr>(attributeOf(op, name));
  return text ? text.getValue() : "";
}

bool isNamed(Operation *op, std::initializer_list<StringRef> names) {
  return op && llvm::is_contained(names, nameOf(op));
}

DictionaryAttr propertiesOf(Operation *op) {
  return dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute());
}

void replaceAttribute(Operation *op, StringRef name, Attribute value) {
  DictionaryAttr properties = propertiesOf(op);
  bool inherent = properties && properties.contains(name);
  NamedAttrList list(inherent ? properties : op->getAttrDictionary());
  if (value)
    list.set(name, value);
  else
    list.erase(name);
  DictionaryAttr updated = list.getDictionary(op->getContext());
  if (inherent)
    *op->getPropertiesStorage().as<Attribute *>() = updated;
  else
    op->setAttrs(updated);
}

Attribute attributeOf(Operation *op, StringRef name) {
  if (DictionaryAttr properties = propertiesOf(op))
    if (Attribute found = properties.get(name))
      return found;
  return op->getDiscardableAttr(name);
}

std::optional<int64_t> toInteger(Attribute attribute) {
  auto integer = dyn_cast_or_null<IntegerAttr>(attribute);
  if (!integer)
    return std::nullopt;
  APInt value = integer.getValue();
  if (value.getBitWidth() <= 1)
    return !value.isZero();
  return value.trySExtValue();
}

std::optional<int64_t> integerOf(Operation *op, StringRef name) {
  return toInteger(attributeOf(op, name));
}

SmallVector<int64_t> hintOf(Value value, StringRef key) {
  Attribute hint;
  if (Operation *op = value.getDefiningOp()) {
    hint = op->getDiscardableAttr(key);
  } else {
    auto argument = cast<BlockArgument>(value);
    auto all = dyn_cast_or_null<ArrayAttr>(
        attributeOf(argument.getOwner()->getParentOp(), "arg_attrs"));
    if (all && argument.getOwner()->isEntryBlock() &&
        argument.getArgNumber() < all.size())
      if (auto own = dyn_cast<DictionaryAttr>(all[argument.getArgNumber()]))
        hint = own.get(key);
  }
  SmallVector<int64_t> values;
  if (std::optional<int64_t> single = toInteger(hint))
    values.push_back(*single);
  else if (auto list = dyn_cast_or_null<DenseIntElementsAttr>(hint))
    if (list.size() == int64_t(std::max<size_t>(shapeOf(value).size(), 1)))
      for (const APInt &entry : list)
        values.push_back(entry.getLimitedValue(INT32_MAX));
  return values;
}

} // namespace triton_ext
