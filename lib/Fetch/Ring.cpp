#include "Fetch/Ring.h"

#include "Target/Target.h"
#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/FormatVariadic.h"

namespace triton_ext {

/// The least that `cp.async` copies.
static constexpr unsigned kMinCopyBytes = 4;
/// Any smaller copy reads through L1, whatever its load asked for.
static constexpr unsigned kUncachedCopyBytes = 16;

static Type tokenType(MLIRContext *context) {
  return parseType("!ttg.async.token", context);
}

unsigned elementsPerCopy(const LoopAccess &load, const AxisInfo &proved,
                         Layouts &layouts) {
  Value loaded = load.op->getResult(0);
  Type element = getElementTypeOrSelf(loaded);
  if (!element.isIntOrFloat() || element.isInteger(1))
    return 0;
  unsigned vector = 1;
  if (const Layout *layout = layouts.of(loaded)) {
    // Through shared memory, Triton would forget which elements are equal.
    if (!layout->known ||
        layout->encoding->unsliced().kind != Encoding::Blocked ||
        proved.varyingBits(load.address) + 1 !=
            Basis(1) << indexBits(layout->shape()))
      return 0;
    unsigned dim = layout->linear.contiguousDim();
    vector =
        std::min(layout->linear.runAlong(dim), proved.maxVector(load.op, dim));
  }
  unsigned least = load.bypassesL1() ? kUncachedCopyBytes : kMinCopyBytes;
  return vector * load.elementBytes >= least ? vector : 0;
}

static const Layout *layoutOfOneElement(Operation *op, Layouts &layouts) {
  Target target = Target::of(op->getParentOfType<ModuleOp>());
  return layouts.encode({.shape = {1},
                         .reg = {},
                         .lane = Bases(llvm::Log2_32(target.lanes)),
                         .warp = Bases(llvm::Log2_32(target.warps)),
                         .block = {}});
}

Ring::Ring(TtirBuilder &builder, Layouts &layouts, const LoopAccess &load,
           unsigned vector, unsigned depth)
    : builder(builder), load(load.op), vector(vector) {
  Value loaded = load.op->getResult(0);
  const Layout *layout = isTensor(loaded)
                             ? layouts.of(loaded)
                             : layoutOfOneElement(load.op, layouts);
  tile = isTensor(loaded)
             ? cast<RankedTensorType>(loaded.getType())
             : RankedTensorType::get({1}, loaded.getType(),
                                     layouts.attribute(layout->encoding));
  // Neighbouring threads touch neighbouring vectors, so it needs no swizzle.
  Dims order = {layout->linear.contiguousDim()};
  for (unsigned dim = tile.getRank(); dim-- > 0;)
    if (dim != order.front())
      order.push_back(dim);
  auto bufferType = [&](const Shape &shape) {
    return parseType(
        llvm::formatv("!ttg.memdesc<{0:$[x]}x{1}, #ttg.swizzled_shared<{{vec = "
                      "1, perPhase = 1, maxPhase = 1, order = [{2}]}>, "
                      "#ttg.shared_memory, mutable>",
                      llvm::make_range(shape.begin(), shape.end()),
                      tile.getElementType(),
                      llvm::make_range(order.begin(), order.end()))
            .str(),
        tile.getContext());
  };
  Shape shape(tile.getShape());
  slotType = bufferType(shape);
  shape.insert(shape.begin(), depth);
  buffer = builder.createValue("ttg.local_alloc", {}, bufferType(shape));
}

Value Ring::view(Value slot) {
  return builder.createValue("ttg.memdesc_index", {buffer, slot}, slotType);
}

Operation *Ring::fill(Value slot, Value pointers, Value mask) {
  auto asTile = [&](Value value) {
    return isTensor(value) ? value
                           : builder.createValue("tt.splat", value,
                                                 tile.clone(value.getType()));
  };
  Builder attributes(tile.getContext());
  NamedAttrList properties;
  for (StringRef policy : {"cache", "evict", "cachePolicy"})
    if (Attribute value = attributeOf(load, policy))
      properties.set(policy, value);
  properties.set("contiguity", attributes.getI32IntegerAttr(vector));
  properties.set("operandSegmentSizes",
                 attributes.getDenseI32ArrayAttr({1, 1, 1, 0}));
  Operation *copy = builder.create("ttg.async_copy_global_to_local",
                                   {asTile(pointers), view(slot), asTile(mask)},
                                   tokenType(tile.getContext()), properties);
  // In one group, ptxas would branch around the copies that one thread makes.
  builder.create("ttg.async_commit_group", {}, copy->getResultTypes());
  return copy;
}

Value Ring::read(Value slot) {
  Value value = builder.createValue("ttg.local_load", view(slot), tile);
  return isTensor(load->getResult(0))
             ? value
             : builder.createValue("tt.unsplat", value, tile.getElementType());
}

void Ring::free() { builder.create("ttg.local_dealloc", buffer, {}); }

void Ring::wait(TtirBuilder &builder, unsigned pendingFills) {
  Builder attributes(builder.location.getContext());
  builder.create("ttg.async_wait", {}, tokenType(attributes.getContext()),
                 attributes.getNamedAttr(
                     "num", attributes.getI32IntegerAttr(pendingFills)));
}

} // namespace triton_ext
