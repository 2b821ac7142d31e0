#include "IR/Edits.h"

#include "IR/Ops.h"

namespace triton_ext {

void setType(Value value, Type type) {
  if (value.getType() == type)
    return;
  value.setType(type);
  Operation *op = value.getDefiningOp();
  if (op && kindOf(op) == OpKind::Constant)
    if (auto splat =
            dyn_cast_or_null<SplatElementsAttr>(attributeOf(op, "value")))
      replaceAttribute(op, "value", splat.resizeSplat(cast<ShapedType>(type)));
}

void forbidReorder(Operation *reshape) {
  replaceAttribute(reshape, "allow_reorder", nullptr);
}

void markEfficient(Operation *gather) {
  NamedAttrList list(propertiesOf(gather));
  list.set("efficient_layout", UnitAttr::get(gather->getContext()));
  *gather->getPropertiesStorage().as<Attribute *>() =
      list.getDictionary(gather->getContext());
}

void wrapIndices(Operation *gather) {
  Value indices = gather->getOperand(1);
  auto type = cast<ShapedType>(indices.getType());
  auto element = dyn_cast<IntegerType>(type.getElementType());
  int64_t length = shapeOf(gather->getOperand(0))[axisOf(gather)];
  // Triton widens an index with zeros, so a narrow one cannot reach further.
  if (!element || element.getWidth() <= llvm::Log2_64(length) ||
      indicesBeforeWrapping(gather))
    return;
  OpBuilder builder(gather);
  OperationState bits(gather->getLoc(), "arith.constant");
  bits.addTypes(type);
  bits.propertiesAttr = builder.getDictionaryAttr(builder.getNamedAttr(
      "value",
      DenseElementsAttr::get(type, APInt(element.getWidth(), length - 1))));
  OperationState cut(gather->getLoc(), "arith.andi");
  cut.addOperands({indices, builder.create(bits)->getResult(0)});
  cut.addTypes(type);
  gather->setOperand(1, builder.create(cut)->getResult(0));
}

void refreshSignature(Operation *function) {
  Region &body = function->getRegion(0);
  for (Block &block : body)
    if (kindOf(&block.back()) == OpKind::Return)
      return replaceAttribute(
          function, "function_type",
          TypeAttr::get(FunctionType::get(function->getContext(),
                                          body.getArgumentTypes(),
                                          block.back().getOperandTypes())));
}

Operation *createConvert(Location location, Value source, Type type) {
  OperationState state(location, "ttg.convert_layout");
  state.addOperands(source);
  state.addTypes(type);
  return Operation::create(state);
}

void createBarrierBefore(Operation *op) {
  // What tl.debug_barrier() gives on the host: every address space.
  OpBuilder builder(op);
  bool old = Session::of(op->getContext()).host < k3_7;
  OperationState state(op->getLoc(), old ? "gpu.barrier" : "ttg.barrier");
  if (!old)
    state.addAttribute("addrSpace", builder.getI32IntegerAttr(kAllSpaces));
  builder.create(state);
}

void createDeallocAfter(Operation *op, Value buffer) {
  OpBuilder builder(op->getBlock(), std::next(op->getIterator()));
  OperationState state(buffer.getLoc(), "ttg.local_dealloc");
  state.addOperands(buffer);
  builder.create(state);
}

void replaceWithPoison(Value buffer) {
  OpBuilder builder(buffer.getDefiningOp());
  OperationState state(buffer.getLoc(), "ub.poison");
  state.addTypes(buffer.getType());
  buffer.replaceAllUsesWith(builder.create(state)->getResult(0));
}

} // namespace triton_ext
