#include "Graph/Rules.h"

#include "IR/Ops.h"

namespace triton_ext {

static ArrayRef<int64_t> operandShape(Operation *op) {
  return shapeOf(op->getOperand(0));
}

static ArrayRef<int64_t> resultShape(Operation *op) {
  return shapeOf(op->getResult(0));
}

/// The layout that `layout` is a slice of along `op`'s axis.
static const Layout *unslice(Layouts &layouts, Operation *op,
                             const Layout *layout, ArrayRef<int64_t> shape) {
  const Encoding &encoding = *layout->encoding;
  if (encoding.kind != Encoding::Slice || encoding.slicedDim != axisOf(op))
    return nullptr;
  return layouts.get(encoding.parent, shape);
}

/// `layout` without duplicate registers. Triton repeats an access for each of
/// them, and its releases disagree on whether the verifier of a reshape and the
/// like counts them.
static const Layout *plain(Layouts &layouts, const Layout *layout) {
  if (!layout->known)
    return nullptr;
  return layout->linear.hasDuplicateRegisters()
             ? layouts.encode(layout->linear.withoutDuplicateRegisters())
             : layout;
}

/// The other side of a rearranging op, going towards its result or its operand.
static const Layout *rearrange(Layouts &layouts, Operation *op,
                               const Layout *layout, bool forward) {
  const LinearLayout &linear = layout->linear;
  OpKind kind = kindOf(op);
  if (kind == OpKind::Reshape)
    return layouts.encode(
        linear.reshaped(forward ? resultShape(op) : operandShape(op)));
  if (kind == OpKind::Trans) {
    Dims dims = llvm::to_vector<4>(llvm::seq<unsigned>(linear.shape.size()));
    return layouts.encode(linear.transposed(forward ? transposeOrderOf(op)
                                                    : untranspose(op, dims)));
  }
  if (forward == (kind == OpKind::Join))
    return layouts.encode(linear.joined());
  std::optional<LinearLayout> half = linear.split();
  return half ? layouts.encode(*half) : nullptr;
}

/// Triton concatenates registers. That keeps the order only if the result's
/// last register bit tells the two halves apart.
static std::optional<Choice> concatenation(Layouts &layouts, Operation *op,
                                           const Encoding *encoding) {
  const Layout *in = layouts.get(encoding, operandShape(op));
  const Layout *out = layouts.get(encoding, resultShape(op));
  if (!in->is(Encoding::Blocked) || !in->known || !out->known)
    return std::nullopt;
  LinearLayout expected = in->linear.reshaped(out->shape());
  expected.reg.push_back(Basis(1) << indexBits(in->shape()));
  if (expected != out->linear || expected.hasDuplicateRegisters())
    return std::nullopt;
  return Choice{in, out};
}

/// The packed side of an fp4 upcast. Triton's verifier derives it from the
/// result's encoding, by halving a size where there is one.
static const Layout *packedSide(Layouts &layouts, Operation *op,
                                const Layout *out) {
  const Encoding &encoding = *out->encoding;
  std::optional<LinearLayout> packed =
      out->known ? out->linear.packed(axisOf(op)) : std::nullopt;
  if (!packed || packed->hasDuplicateRegisters() ||
      (out->is(Encoding::Blocked) && encoding.sizePerThread[axisOf(op)] < 2))
    return nullptr;
  if (!out->is(Encoding::DotOperand))
    return layouts.encode(*packed);
  const Layout *in = layouts.operand(encoding.parent, encoding.operandIndex,
                                     operandShape(op), encoding.kWidth / 2);
  return in->known && in->linear == *packed ? in : nullptr;
}

static std::optional<Choice> unpacking(Layouts &layouts, Operation *op,
                                       const Layout *given, bool forward) {
  const Layout *out = given;
  const Encoding &encoding = *given->encoding;
  if (forward && !given->known)
    return std::nullopt;
  if (forward)
    out = given->is(Encoding::DotOperand)
              ? layouts.operand(encoding.parent, encoding.operandIndex,
                                resultShape(op), 2 * encoding.kWidth)
              : layouts.encode(given->linear.unpacked(axisOf(op)));
  const Layout *in = packedSide(layouts, op, out);
  if (!in)
    return std::nullopt;
  return Choice{forward && in->linear == given->linear ? given : in, out};
}

static std::optional<Choice> choose(Layouts &layouts, Operation *op,
                                    const Layout *given, bool forward) {
  const Layout *other = given;
  switch (op ? kindOf(op) : OpKind::Elementwise) {
  case OpKind::Reduce:
    if (!forward)
      other = unslice(layouts, op, given, operandShape(op));
    else if (given->shape().size() == 1)
      return Choice{given, nullptr};
    else
      other = layouts.slice(given, axisOf(op));
    break;
  case OpKind::ExpandDims:
    other = forward ? unslice(layouts, op, given, resultShape(op))
                    : layouts.slice(given, axisOf(op));
    break;
  case OpKind::Broadcast:
    other = layouts.get(given->encoding,
                        forward ? resultShape(op) : operandShape(op));
    break;
  case OpKind::Reshape:
  case OpKind::Trans:
  case OpKind::Join:
  case OpKind::Split:
    given = plain(layouts, given);
    other = given ? rearrange(layouts, op, given, forward) : nullptr;
    break;
  case OpKind::Load:
  case OpKind::Store:
  case OpKind::Atomic:
    other = given = plain(layouts, given);
    break;
  case OpKind::Upcast:
    if (unpacksPairs(op))
      return unpacking(layouts, op, given, forward);
    break;
  case OpKind::Cat:
    return concatenation(layouts, op, given->encoding);
  default:
    break;
  }
  if (!other)
    return std::nullopt;
  return forward ? Choice{given, other} : Choice{other, given};
}

std::optional<Choice> chooseByOperand(Layouts &layouts, Operation *op,
                                      const Layout *in) {
  return choose(layouts, op, in, /*forward=*/true);
}

std::optional<Choice> chooseByResult(Layouts &layouts, Operation *op,
                                     const Layout *out) {
  return choose(layouts, op, out, /*forward=*/false);
}

} // namespace triton_ext
