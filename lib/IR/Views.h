// Typed views of Triton's ops, with the accessors of its own op classes. They
// work with `isa`, `dyn_cast` and `getDefiningOp`, although the ops are
// unregistered. Validate.h guarantees the operands that they read.
#pragma once

#include "IR/Ops.h"

namespace triton_ext {

template <typename Base, OpKind... kinds> struct OpView : Base {
  OpView() : Base(nullptr) {}
  explicit OpView(Operation *op) : Base(op) {}
  static bool classof(Operation *op) {
    return llvm::is_contained({kinds...}, kindOf(op));
  }

protected:
  Value operand(unsigned index) const { return (*this)->getOperand(index); }
};

/// A global load, store or atomic.
struct AccessOp : OpView<OpState, OpKind::Load, OpKind::Store, OpKind::Atomic> {
  using OpView::OpView;
  Value getPtr() const { return operand(0); }
  ArrayRef<int64_t> getShape() const { return shapeOf(getPtr()); }
  /// Null if there is none.
  Value getMask() const;
};

struct LoadOp : OpView<AccessOp, OpKind::Load> {
  using OpView::OpView;
  /// The value of masked elements, or null.
  Value getOther() const {
    return (*this)->getNumOperands() > 2 ? operand(2) : Value();
  }
};

struct StoreOp : OpView<AccessOp, OpKind::Store> {
  using OpView::OpView;
  Value getValue() const { return operand(1); }
  OpOperand &getValueMutable() const { return (*this)->getOpOperand(1); }
};

using AtomicOp = OpView<AccessOp, OpKind::Atomic>;

struct ReduceOrScanOp : OpView<OpState, OpKind::Reduce, OpKind::Scan> {
  using OpView::OpView;
  /// The first operand. The others have its shape and layout.
  Value getSrc() const { return operand(0); }
  unsigned getAxis() const { return axisOf(*this); }
  /// The bits of a row-major index that belong to the axis.
  Basis getAxisBits() const { return maskOf(shapeOf(getSrc()), getAxis()); }
  Region &getCombineOp() const { return (*this)->getRegion(0); }
};

using ReduceOp = OpView<ReduceOrScanOp, OpKind::Reduce>;
using ScanOp = OpView<ReduceOrScanOp, OpKind::Scan>;

struct GatherOp : OpView<OpState, OpKind::Gather> {
  using OpView::OpView;
  Value getSrc() const { return operand(0); }
  Value getIndices() const { return operand(1); }
};

struct ForOp : OpView<OpState, OpKind::For> {
  using OpView::OpView;
  /// The loop that has `value` as an argument, or null.
  static ForOp owning(Value value);
  Value getLowerBound() const { return operand(0); }
  Value getUpperBound() const { return operand(1); }
  Value getStep() const { return operand(2); }
  bool isBoundOrStep(OpOperand &use) const {
    return use.getOperandNumber() < 3;
  }
  Block *getBody() const { return &(*this)->getRegion(0).front(); }
  Value getInductionVar() const { return getBody()->getArgument(0); }
  Block::BlockArgListType getRegionIterArgs() const {
    return getBody()->getArguments().drop_front();
  }
  Value getTiedLoopResult(BlockArgument carried) const {
    return (*this)->getResult(carried.getArgNumber() - 1);
  }
};

/// Integer or pointer arithmetic on two operands.
struct BinaryOp : OpView<OpState, OpKind::Elementwise> {
  using OpView::OpView;
  static bool classof(Operation *op);
  /// The op that defines `value`, if it computes `arithmetic`; otherwise null.
  static BinaryOp match(Value value, Arithmetic arithmetic);
  Value getLhs() const { return operand(0); }
  Value getRhs() const { return operand(1); }
};

/// The addresses of any op that touches global memory, such as an asynchronous
/// copy or one of AMD's buffer ops.
struct AddressOperands {
  /// Pointers, or for AMD's buffer ops, offsets from `base`.
  Value tensor;
  Value base, mask;
  unsigned elementBytes = 0;
  /// How many bytes a step of one in `tensor` is, as the analyses count it.
  unsigned unitBytes = 1;

  explicit operator bool() const { return bool(tensor); }
};

/// Empty unless `op` touches global memory at a tensor of addresses.
AddressOperands addressOperandsOf(Operation *op);

} // namespace triton_ext
