// The names and attributes of unregistered ops, whose inherent attributes are a
// dictionary of properties.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

inline StringRef nameOf(Operation *op) { return op->getName().getStringRef(); }
/// False for null.
bool isNamed(Operation *op, std::initializer_list<StringRef> names);

/// Null if the op has none.
DictionaryAttr propertiesOf(Operation *op);
/// An inherent or discardable attribute; null if there is none.
Attribute attributeOf(Operation *op, StringRef name);
/// Empty if there is none.
StringRef stringOf(Operation *op, StringRef name);
std::optional<int64_t> integerOf(Operation *op, StringRef name);
/// Nothing for an attribute that is null or no integer.
std::optional<int64_t> toInteger(Attribute attribute);
constexpr StringLiteral kContiguity = "tt.contiguity",
                        kDivisibility = "tt.divisibility",
                        kConstancy = "tt.constancy";
/// One of those hints on a value, with one entry per dimension.
SmallVector<int64_t> hintOf(Value value, StringRef name);

/// Sets an attribute wherever the op keeps it; a null `value` removes it.
void replaceAttribute(Operation *op, StringRef name, Attribute value);

} // namespace triton_ext
