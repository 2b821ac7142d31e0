#include "IR/TileBuilder.h"

#include "IR/Ops.h"

namespace triton_ext {

Type TileBuilder::typeIn(Value value, const Layout *layout) const {
  Type element = getElementTypeOrSelf(value);
  return layout ? RankedTensorType::get(layout->shape(), element,
                                        layouts.attribute(layout->encoding))
                : element;
}

Value TileBuilder::create(StringRef name, ValueRange operands, Type type,
                          ArrayRef<NamedAttribute> properties) {
  OperationState state(location, name);
  state.addOperands(operands);
  state.addTypes(type);
  if (!properties.empty())
    state.propertiesAttr = builder.getDictionaryAttr(properties);
  return builder.create(state)->getResult(0);
}

Value TileBuilder::copy(Operation *op, ValueRange operands, Type type) {
  Operation *clone = builder.clone(*op);
  clone->setOperands(operands);
  for (StringRef hint : {kContiguity, kDivisibility, kConstancy})
    clone->removeDiscardableAttr(hint);
  clone->getResult(0).setType(type);
  return clone->getResult(0);
}

Value TileBuilder::constant(Type type, Attribute element) {
  return create("arith.constant", {}, type,
                builder.getNamedAttr(
                    "value", DenseElementsAttr::get(cast<ShapedType>(type),
                                                    ArrayRef(element))));
}

Value TileBuilder::integers(Type type, int64_t number) {
  return constant(type, IntegerAttr::get(getElementTypeOrSelf(type), number));
}

Value TileBuilder::isBelow(Value tile, int64_t number) {
  return create(
      "arith.cmpi", {tile, integers(tile.getType(), number)},
      cast<ShapedType>(tile.getType()).clone(builder.getI1Type()),
      builder.getNamedAttr("predicate",
                           builder.getI64IntegerAttr(int64_t(Comparison::Lt))));
}

Value TileBuilder::range(RankedTensorType type, int64_t start, int64_t step) {
  auto integer = [&](int64_t n) { return builder.getI32IntegerAttr(n); };
  Value first = constant(type, integer(start));
  if (type.getDimSize(0) == 1)
    return first;
  Value counts =
      create("tt.make_range", {}, type,
             {builder.getNamedAttr("start", integer(0)),
              builder.getNamedAttr("end", integer(type.getDimSize(0)))});
  Value offsets = multiply(counts, constant(type, integer(step)));
  return start ? create("arith.addi", {offsets, first}, type) : offsets;
}

Value TileBuilder::splat(Value scalar, Type type) {
  return create("tt.splat", scalar, type);
}

Value TileBuilder::multiply(Value a, Value b) {
  return create(integerWidthOf(a) ? "arith.muli" : "arith.mulf", {a, b},
                a.getType());
}

Value TileBuilder::convert(Value value, const Layout *layout) {
  return layouts.of(value) == layout
             ? value
             : create("ttg.convert_layout", value, typeIn(value, layout));
}

Value TileBuilder::reshape(Value value, ArrayRef<int64_t> shape) {
  if (shapeOf(value) == shape)
    return value;
  // Releases disagree on whether duplicate registers count in a reshape.
  const LinearLayout &present = layouts.of(value)->linear;
  LinearLayout plain = present.withoutDuplicateRegisters();
  if (present.hasDuplicateRegisters())
    value = convert(value, layouts.encode(plain));
  return create("tt.reshape", value,
                typeIn(value, layouts.encode(plain.reshaped(shape))));
}

Value TileBuilder::transpose(Value tile, ArrayRef<unsigned> order) {
  const Layout *layout =
      layouts.encode(layouts.of(tile)->linear.transposed(order));
  return create(
      "tt.trans", tile, typeIn(tile, layout),
      builder.getNamedAttr(
          "order", builder.getDenseI32ArrayAttr(SmallVector<int32_t>(order))));
}

SmallVector<Value, 2> TileBuilder::split(Value tile) {
  Type half = typeIn(tile, layouts.encode(*layouts.of(tile)->linear.split()));
  return SmallVector<Value, 2>(
      builder.create(OperationState(location, "tt.split", tile, {half, half}))
          ->getResults());
}

Value TileBuilder::join(Value a, Value b) {
  const Layout *half = layouts.of(a);
  return create("tt.join", {a, convert(b, half)},
                typeIn(a, layouts.encode(half->linear.joined())));
}

Value TileBuilder::gather(Value source, Value indices, unsigned axis) {
  return create("tt.gather", {source, indices},
                typeIn(source, layouts.of(indices)),
                builder.getNamedAttr("axis", builder.getI32IntegerAttr(axis)));
}

Value TileBuilder::reduce(Operation *model, Value tile, unsigned axis) {
  const Layout *rest = shapeOf(tile).size() > 1
                           ? layouts.slice(layouts.of(tile), axis)
                           : nullptr;
  Value result = copy(model, tile, typeIn(tile, rest));
  replaceAttribute(result.getDefiningOp(), "axis",
                   builder.getI32IntegerAttr(axis));
  return result;
}

Value TileBuilder::expand(Value value, unsigned axis, const Layout *layout) {
  return create("tt.expand_dims", convert(value, layouts.slice(layout, axis)),
                typeIn(value, layout),
                builder.getNamedAttr("axis", builder.getI32IntegerAttr(axis)));
}

Value TileBuilder::broadcast(Value value, const Layout *layout) {
  value = convert(value, layouts.get(layout->encoding, shapeOf(value)));
  return shapeOf(value) == layout->shape()
             ? value
             : create("tt.broadcast", value, typeIn(value, layout));
}

Value TileBuilder::repeat(Value value, unsigned dim, const Layout *layout) {
  Shape shape(shapeOf(value));
  if (shape[dim] == 1)
    return broadcast(value, layout);
  // The copies get a dimension of their own, which then joins `dim`.
  Shape split = shape;
  split.insert(split.begin() + dim + 1, layout->shape()[dim] / shape[dim]);
  const Layout *copies = layouts.encode(
      layout->linear.withoutDuplicateRegisters().reshaped(split));
  split[dim + 1] = 1;
  value = expand(value, dim + 1, layouts.get(copies->encoding, split));
  value = create("tt.broadcast", value, typeIn(value, copies));
  return convert(reshape(value, layout->shape()), layout);
}

} // namespace triton_ext
