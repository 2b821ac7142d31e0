// Parses and prints Triton's layout attributes, and interns them so that equal
// layouts are equal pointers.
#pragma once

#include "IR/Session.h"
#include "Layout/Encoding.h"

#include <deque>

namespace triton_ext {

/// An encoding on a tensor of one shape.
struct Layout {
  const Encoding *encoding;
  /// Only the shape is filled in unless the layout is `known`.
  LinearLayout linear;
  bool known;

  ArrayRef<int64_t> shape() const { return linear.shape; }
  bool is(Encoding::Kind kind) const { return encoding->kind == kind; }
};

/// Whether each element is in the same threads in both. Either may be null.
inline bool sameThreads(const Layout *a, const Layout *b) {
  return a == b ||
         (a && b && a->known && b->known && a->linear.sameThreads(b->linear));
}

class Layouts {
public:
  explicit Layouts(MLIRContext *context) : context(context) {}

  /// The layout of a tensor; null for any other value.
  const Layout *of(Value value);
  /// Those of an op's first operand and first result.
  const Layout *ofSource(Operation *op) { return of(op->getOperand(0)); }
  const Layout *ofResult(Operation *op) { return of(op->getResult(0)); }
  /// `type` with the encoding of `layout`.
  Type retype(Type type, const Layout *layout) const;
  Attribute attribute(const Encoding *encoding) const {
    return attributes.lookup(encoding);
  }

  const Layout *get(const Encoding *encoding, ArrayRef<int64_t> shape);
  /// Interns a new blocked or linear encoding.
  const Layout *create(const Encoding &encoding, ArrayRef<int64_t> shape);
  /// `layout` without dimension `dim`.
  const Layout *slice(const Layout *layout, unsigned dim);
  /// The layout of operand `index` of a dot whose result has `parent`.
  const Layout *operand(const Encoding *parent, unsigned index,
                        ArrayRef<int64_t> shape,
                        std::optional<unsigned> kWidth = {});
  /// Gives `linear` a blocked encoding if one fits, and otherwise a linear one.
  const Layout *encode(const LinearLayout &linear);

private:
  const Encoding *read(Attribute attribute);
  const Encoding *read(StringRef text);

  MLIRContext *context;
  std::deque<Encoding> encodingStorage;
  std::deque<Layout> layoutStorage;
  DenseMap<Attribute, const Encoding *> encodings;
  DenseMap<const Encoding *, Attribute> attributes;
  DenseMap<std::pair<const Encoding *, uint64_t>, const Layout *> layouts;
  DenseMap<std::pair<const Layout *, unsigned>, const Layout *> slices;
  DenseMap<Type, const Layout *> byType;
  llvm::StringMap<const Layout *> byLinearLayout;
};

} // namespace triton_ext
