#include "Restructure/WideAccesses.h"

#include "Target/GlobalMemory.h"

namespace triton_ext {

Value layAlong(TtirBuilder &builder, Value vector, unsigned dim,
               unsigned rank) {
  for (unsigned axis = 0; axis < rank; ++axis)
    if (axis != dim)
      vector = builder.expand(vector, axis);
  return vector;
}

void hintAlignedRows(Value pointers, unsigned dim) {
  ArrayRef<int64_t> shape = shapeOf(pointers);
  SmallVector<int32_t> divisors(shape.size(), unitOf(pointers));
  divisors[dim] = std::min(shape[dim] * unitOf(pointers), kVectorBytes);
  pointers.getDefiningOp()->setDiscardableAttr(
      kDivisibility, Builder(pointers.getContext()).getI32TensorAttr(divisors));
}

void markWide(ModuleOp module, const WideAccesses &accesses) {
  // The forms of the module's other marks were numbered apart from these.
  constexpr uint64_t kNewForm = uint64_t(1) << 40;
  Marks others = readMarks(module), fresh = markOps(module);
  // Those of an earlier pass must not be mistaken for these either.
  for (auto [op, mark] : others)
    if (mark.form & kNewForm) {
      mark.form = fresh.at(op).form | kNewForm;
      writeMarks({{op, mark}});
    }
  for (const auto &[op, members] : accesses) {
    Mark mark = fresh.at(op);
    mark.id = members.front().id;
    mark.form |= kNewForm;
    // Arguments that are declared disjoint may still be one array, and accesses
    // at the same offsets must stay ordered once their offsets look different.
    auto keepOrder = [&](Operation *other, const Mark &old) {
      if ((isa<StoreOp>(op) || !isa<LoadOp>(other)) &&
          llvm::any_of(members, [&](const Mark &member) {
            return member.offsets == old.offsets;
          }))
        mark.bases |= old.bases;
    };
    for (const auto &[other, old] : others)
      keepOrder(other, old);
    for (const auto &[other, olds] : accesses)
      if (fresh.at(other).offsets != mark.offsets)
        for (const Mark &old : olds)
          keepOrder(other, old);
    writeMarks({{op, mark}});
    detachFromStock(op);
  }
}

} // namespace triton_ext
