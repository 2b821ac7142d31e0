#include "IR/Edits.h"

#include "IR/Ops.h"

namespace triton_ext {

static Operation *create(OpBuilder builder, Location location, StringRef name,
                         ValueRange operands, TypeRange types) {
  return builder.create(location, builder.getStringAttr(name), operands, types);
}

void setType(Value value, Type type) {
  if (value.getType() == type)
    return;
  value.setType(type);
  Operation *op = value.getDefiningOp();
  if (kindOf(op) == OpKind::Constant)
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
  Value mask = builder.create(bits)->getResult(0);
  gather->setOperand(
      1, create(builder, gather->getLoc(), "arith.andi", {indices, mask}, type)
             ->getResult(0));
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
  return create(OpBuilder(type.getContext()), location, "ttg.convert_layout",
                source, type);
}

void convertSource(Operation *op, Type type) {
  Operation *convert = createConvert(op->getLoc(), op->getOperand(0), type);
  op->setOperand(0, OpBuilder(op).insert(convert)->getResult(0));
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
  create(builder, buffer.getLoc(), "ttg.local_dealloc", buffer, {});
}

void replaceWithPoison(Value buffer) {
  OpBuilder builder(buffer.getDefiningOp());
  buffer.replaceAllUsesWith(
      create(builder, buffer.getLoc(), "ub.poison", {}, buffer.getType())
          ->getResult(0));
}

} // namespace triton_ext
