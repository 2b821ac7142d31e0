#include "IR/TtirBuilder.h"

#include "IR/Edits.h"

namespace triton_ext {

using Values = TtirBuilder::Values;

Type withShape(Type type, ArrayRef<int64_t> shape) {
  Type element = getElementTypeOrSelf(type);
  return shape.empty() ? element : RankedTensorType::get(shape, element);
}

Operation *
TtirBuilder::create(StringRef name, ValueRange operands, TypeRange types,
                    ArrayRef<NamedAttribute> properties,
                    MutableArrayRef<std::unique_ptr<Region>> regions) {
  OperationState state(location, name, operands, types, {}, {}, regions);
  if (!properties.empty())
    state.propertiesAttr = builder.getDictionaryAttr(properties);
  return builder.create(state);
}

Value TtirBuilder::createValue(StringRef name, ValueRange operands, Type type,
                               ArrayRef<NamedAttribute> properties) {
  return create(name, operands, type, properties)->getResult(0);
}

Operation *TtirBuilder::copy(Operation *op, ValueRange operands,
                             ArrayRef<int64_t> shape) {
  Operation *clone = builder.clone(*op);
  clone->setOperands(operands);
  for (StringRef hint : {kContiguity, kDivisibility, kConstancy})
    clone->removeDiscardableAttr(hint);
  for (Value result : clone->getResults())
    setType(result, withShape(result.getType(), shape));
  return clone;
}

Value TtirBuilder::constant(Type type, Attribute element) {
  if (auto shaped = dyn_cast<ShapedType>(type))
    element = DenseElementsAttr::get(shaped, ArrayRef(element));
  return createValue("arith.constant", {}, type,
                     builder.getNamedAttr("value", element));
}

Value TtirBuilder::integer(Type type, int64_t number) {
  Type element = getElementTypeOrSelf(type);
  return constant(
      type, IntegerAttr::get(
                element, APInt(64, number, /*isSigned=*/true)
                             .sextOrTrunc(element.getIntOrFloatBitWidth())));
}

Value TtirBuilder::real(Type type, double number) {
  return constant(type, FloatAttr::get(getElementTypeOrSelf(type), number));
}

Value TtirBuilder::range(int64_t size) {
  return createValue(
      "tt.make_range", {}, withShape(builder.getI32Type(), size),
      {builder.getNamedAttr("start", builder.getI32IntegerAttr(0)),
       builder.getNamedAttr("end", builder.getI32IntegerAttr(size))});
}

Values TtirBuilder::broadcastTogether(ValueRange operands) {
  Shape shape;
  for (Value operand : operands) {
    shape.resize(std::max(shape.size(), shapeOf(operand).size()), 1);
    for (auto [size, own] : llvm::zip(shape, shapeOf(operand)))
      size = std::max(size, own);
  }
  return llvm::map_to_vector<4>(
      operands, [&](Value operand) { return broadcast(operand, shape); });
}

Value TtirBuilder::apply(StringRef name, ValueRange operands) {
  Values alike = broadcastTogether(operands);
  return createValue(name, alike, alike.back().getType());
}

Value TtirBuilder::add(Value a, Value b) {
  return apply(integerWidthOf(a) ? "arith.addi" : "arith.addf", {a, b});
}

Value TtirBuilder::subtract(Value a, Value b) {
  return apply(integerWidthOf(a) ? "arith.subi" : "arith.subf", {a, b});
}

Value TtirBuilder::multiply(Value a, Value b) {
  return apply(integerWidthOf(a) ? "arith.muli" : "arith.mulf", {a, b});
}

Value TtirBuilder::addPointer(Value pointer, Value offset) {
  Values alike = broadcastTogether({pointer, offset});
  return createValue("tt.addptr", alike, alike.front().getType());
}

Value TtirBuilder::compareBy(StringRef name, int64_t predicate, Value a,
                             Value b) {
  Values alike = broadcastTogether({a, b});
  return createValue(
      name, alike, withShape(builder.getI1Type(), shapeOf(alike.front())),
      builder.getNamedAttr("predicate", builder.getI64IntegerAttr(predicate)));
}

Value TtirBuilder::compare(Comparison how, Value a, Value b) {
  return compareBy("arith.cmpi", int64_t(how), a, b);
}

Value TtirBuilder::compare(FloatComparison how, Value a, Value b) {
  return compareBy("arith.cmpf", int64_t(how), a, b);
}

Value TtirBuilder::select(Value condition, Value a, Value b) {
  return condition ? apply("arith.select", {condition, a, b}) : a;
}

Value TtirBuilder::both(Value a, Value b) {
  return a && b ? apply("arith.andi", {a, b}) : a ? a : b;
}

Value TtirBuilder::cast(StringRef name, Value value, Type element) {
  return getElementTypeOrSelf(value) == getElementTypeOrSelf(element)
             ? value
             : createValue(name, value, withShape(element, shapeOf(value)));
}

Value TtirBuilder::resize(Value value, Type element) {
  bool widens = integerWidthOf(value) < element.getIntOrFloatBitWidth();
  return cast(widens ? "arith.extsi" : "arith.trunci", value, element);
}

Value TtirBuilder::broadcast(Value value, ArrayRef<int64_t> shape) {
  if (shapeOf(value) == shape)
    return value;
  Type type = withShape(value.getType(), shape);
  if (Attribute element = constantAttrOf(value))
    return constant(type, element);
  return createValue(isTensor(value) ? "tt.broadcast" : "tt.splat", value,
                     type);
}

Value TtirBuilder::expand(Value value, unsigned axis) {
  Shape shape(shapeOf(value));
  shape.insert(shape.begin() + axis, 1);
  if (!isTensor(value) || constantAttrOf(value))
    return broadcast(value, shape);
  return createValue(
      "tt.expand_dims", value, withShape(value.getType(), shape),
      builder.getNamedAttr("axis", builder.getI32IntegerAttr(axis)));
}

Value TtirBuilder::reshape(Value value, ArrayRef<int64_t> shape) {
  if (shapeOf(value) == shape || constantAttrOf(value))
    return broadcast(value, shape);
  return createValue("tt.reshape", value, withShape(value.getType(), shape));
}

Value TtirBuilder::transpose(Value tile, ArrayRef<unsigned> order) {
  if (llvm::is_sorted(order))
    return tile;
  auto shape = llvm::map_to_vector(
      order, [&](unsigned dim) { return shapeOf(tile)[dim]; });
  return createValue(
      "tt.trans", tile, withShape(tile.getType(), shape),
      builder.getNamedAttr(
          "order", builder.getDenseI32ArrayAttr(SmallVector<int32_t>(order))));
}

Values TtirBuilder::split(Value tile) {
  Type half = withShape(tile.getType(), shapeOf(tile).drop_back());
  return Values(create("tt.split", tile, {half, half})->getResults());
}

Value TtirBuilder::join(Value a, Value b) {
  Shape shape(shapeOf(a));
  shape.push_back(2);
  return createValue("tt.join", {a, b}, withShape(a.getType(), shape));
}

Value TtirBuilder::reshapeInAnyOrder(Value tile) {
  return createValue(
      "tt.reshape", tile, tile.getType(),
      builder.getNamedAttr("allow_reorder", builder.getUnitAttr()));
}

std::unique_ptr<Region>
TtirBuilder::region(TypeRange arguments, StringRef terminator,
                    function_ref<Values(ValueRange)> body) {
  auto region = std::make_unique<Region>();
  OpBuilder::InsertionGuard guard(builder);
  Block *block =
      builder.createBlock(region.get(), {}, arguments,
                          SmallVector<Location>(arguments.size(), location));
  create(terminator, body(block->getArguments()), {});
  return region;
}

Value TtirBuilder::reduce(StringRef combiner, Value tile, unsigned axis) {
  Type element = getElementTypeOrSelf(tile);
  Shape rest(shapeOf(tile));
  rest.erase(rest.begin() + axis);
  auto body =
      region({element, element}, "tt.reduce.return",
             [&](ValueRange pair) { return Values{apply(combiner, pair)}; });
  return create("tt.reduce", tile, withShape(element, rest),
                builder.getNamedAttr("axis", builder.getI32IntegerAttr(axis)),
                body)
      ->getResult(0);
}

Operation *TtirBuilder::loop(Value lower, Value upper, Value step,
                             ValueRange initial,
                             function_ref<Values(Value, ValueRange)> body) {
  Values operands = {lower, upper, step};
  llvm::append_range(operands, initial);
  auto own = region(ValueRange(operands).drop_front(2).getTypes(), "scf.yield",
                    [&](ValueRange arguments) {
                      return body(arguments.front(), arguments.drop_front());
                    });
  return create("scf.for", operands, initial.getTypes(), {}, own);
}

Operation *TtirBuilder::branch(Value condition, function_ref<Values()> taken,
                               function_ref<Values()> otherwise) {
  std::unique_ptr<Region> regions[] = {
      region({}, "scf.yield", [&](ValueRange) { return taken(); }),
      region({}, "scf.yield", [&](ValueRange) { return otherwise(); })};
  return create("scf.if", condition,
                regions[0]->front().back().getOperandTypes(), {}, regions);
}

} // namespace triton_ext
