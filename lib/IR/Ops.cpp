#include "IR/Ops.h"

#include "IR/Assembly.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace triton_ext {
namespace {

struct Entry {
  OpKind kind = OpKind::Unknown;
  Arithmetic arithmetic = Arithmetic::Other;
};

llvm::StringMap<Entry> buildTable() {
  using enum OpKind;
  using enum Arithmetic;
  llvm::StringMap<Entry> table;
  auto add = [&](Entry entry, StringRef names) {
    for (StringRef name : llvm::split(names, ' '))
      table[name] = entry;
  };
  add({Constant}, "arith.constant ub.poison");
  add({MakeRange}, "tt.make_range");
  add({Splat}, "tt.splat");
  add({Unsplat}, "tt.unsplat");
  add({ExpandDims}, "tt.expand_dims");
  add({Broadcast}, "tt.broadcast");
  add({Reshape}, "tt.reshape");
  add({Trans}, "tt.trans");
  add({Join}, "tt.join");
  add({Split}, "tt.split");
  add({Cat}, "tt.cat");
  add({Convert}, "ttg.convert_layout");
  add({Reduce}, "tt.reduce");
  add({Scan}, "tt.scan");
  add({Gather}, "tt.gather");
  add({Histogram}, "tt.histogram");
  add({Upcast}, "ttg.fp4_to_fp amdg.scaled_upcast_fp4 amdg.scaled_upcast_fp8");
  add({Dot}, "tt.dot tt.dot_scaled");
  add({Load}, "tt.load");
  add({Store}, "tt.store");
  add({Atomic}, "tt.atomic_rmw tt.atomic_cas");
  // Triton 3.9 corrected the spelling of the second.
  add({LocalLoad}, "ttg.local_load amdg.local_load_packed_tranposed "
                   "amdg.local_load_packed_transposed");
  add({LocalWrite}, "ttg.local_alloc ttg.local_store");
  add({Assert}, "tt.assert");
  add({Barrier}, "gpu.barrier ttg.barrier ttg.local_barrier");
  add({For}, "scf.for");
  add({While}, "scf.while");
  add({If}, "scf.if");
  add({Yield}, "scf.yield tt.reduce.return tt.scan.return "
               "tt.map_elementwise.return");
  add({Condition}, "scf.condition");
  add({Branch}, "cf.br");
  add({CondBranch}, "cf.cond_br");
  add({Func}, "tt.func");
  add({Call}, "tt.call");
  add({Return}, "tt.return");

  add({Elementwise, Add}, "arith.addi");
  add({Elementwise, Sub}, "arith.subi");
  add({Elementwise, Mul}, "arith.muli");
  add({Elementwise, Div}, "arith.divsi arith.divui");
  add({Elementwise, Rem}, "arith.remsi arith.remui");
  add({Elementwise, And}, "arith.andi");
  add({Elementwise, Or}, "arith.ori");
  add({Elementwise, Xor}, "arith.xori");
  add({Elementwise, ShiftLeft}, "arith.shli");
  add({Elementwise, ShiftRight}, "arith.shrsi arith.shrui");
  add({Elementwise, Min}, "arith.minsi arith.minui");
  add({Elementwise, Max}, "arith.maxsi arith.maxui");
  add({Elementwise, Compare}, "arith.cmpi");
  add({Elementwise, Select}, "arith.select");
  add({Elementwise, AddPointer}, "tt.addptr");
  add({Elementwise, Cast},
      "arith.extsi arith.extui arith.trunci arith.bitcast arith.index_cast "
      "tt.bitcast tt.int_to_ptr tt.ptr_to_int");
  add({Elementwise, Other},
      "arith.addf arith.subf arith.mulf arith.negf arith.cmpf arith.extf "
      "arith.truncf arith.sitofp arith.uitofp arith.fptosi arith.fptoui "
      "arith.maximumf arith.minimumf arith.maxnumf arith.minnumf math.absf "
      "math.absi math.fma math.floor math.ceil tt.clampf tt.mulhiui "
      "tt.get_program_id tt.get_num_programs");
  add({Elementwise, Special},
      "arith.divf arith.ceildivsi arith.ceildivui arith.floordivsi math.exp "
      "math.exp2 math.sqrt math.rsqrt tt.fp_to_fp tt.approx_divf "
      "tt.precise_divf tt.precise_sqrt");
  add({Elementwise, Routine},
      "arith.remf math.log math.log2 math.sin math.cos math.erf math.tanh "
      "tt.extern_elementwise tt.elementwise_inline_asm tt.map_elementwise");
  return table;
}

Entry entryOf(StringRef name) {
  static const llvm::StringMap<Entry> table = buildTable();
  return table.lookup(name);
}

Entry entryOf(Operation *op) { return entryOf(op->getName().getStringRef()); }

StringRef stringOf(Operation *op, StringRef name) {
  auto text = dyn_cast_or_null<StringAttr>(attributeOf(op, name));
  return text ? text.getValue() : "";
}

bool isNamed(Operation *op, std::initializer_list<StringRef> names) {
  return llvm::is_contained(names, op->getName().getStringRef());
}

DictionaryAttr propertiesOf(Operation *op) {
  return dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute());
}

/// Sets an attribute wherever the op keeps it; a null `value` removes it.
void replaceAttribute(Operation *op, StringRef name, Attribute value) {
  DictionaryAttr properties = propertiesOf(op);
  bool inherent = properties && properties.contains(name);
  NamedAttrList list(inherent ? properties : op->getAttrDictionary());
  if (value)
    list.set(name, value);
  else
    list.erase(name);
  DictionaryAttr updated = list.getDictionary(op->getContext());
  if (inherent)
    *op->getPropertiesStorage().as<Attribute *>() = updated;
  else
    op->setAttrs(updated);
}

/// Whether each result element depends on its own operand elements alone.
bool isElementByElement(Operation *op) {
  if (isNamed(op, {"tt.map_elementwise"})) {
    WalkResult inner =
        op->getRegion(0).walk([](Operation *nested) -> WalkResult {
          OpKind kind = kindOf(nested);
          return isComputation(nested) ||
                         (kind >= OpKind::For && kind < OpKind::Func)
                     ? WalkResult::advance()
                     : WalkResult::interrupt();
        });
    return integerOf(op, "pack") == 1 && !inner.wasInterrupted();
  }
  if (isNamed(op, {"tt.extern_elementwise"}) &&
      !isMathRoutine(stringOf(op, "symbol")))
    return false;
  return integerOf(op, "pure").value_or(1) &&
         integerOf(op, "packed_element").value_or(1) == 1 &&
         staysInItsLane(stringOf(op, "asm_string"));
}

/// Whether there is a scale for each element, which stays in its thread.
/// gfx1250 takes scales from other lanes.
bool hasPlainScales(Operation *op) {
  if (op->getNumOperands() != 2 || op->getNumResults() != 1)
    return true;
  auto module = op->getParentOfType<ModuleOp>();
  return shapeOf(op->getOperand(1)) == shapeOf(op->getResult(0)) &&
         !(module && stringOf(module, "ttg.target").contains("gfx125"));
}

StringRef pointeeName(Type type) {
  auto opaque = dyn_cast<OpaqueType>(getElementTypeOrSelf(type));
  StringRef text = opaque ? opaque.getTypeData() : "";
  return text.consume_front("ptr<") ? text : "";
}

} // namespace

bool hasRule(StringRef name) { return entryOf(name).kind != OpKind::Unknown; }

OpKind kindOf(Operation *op) {
  Entry entry = entryOf(op);
  if (entry.arithmetic == Arithmetic::Routine &&
      (op->getNumRegions() != isNamed(op, {"tt.map_elementwise"}) ||
       !isElementByElement(op)))
    return OpKind::Unknown;
  if (entry.kind == OpKind::Upcast && !hasPlainScales(op))
    return OpKind::Unknown;
  // A convert with an attribute, such as force_warp_shuffle, is there on
  // purpose.
  if (entry.kind == OpKind::Convert)
    if (DictionaryAttr properties = propertiesOf(op))
      return properties.empty() ? entry.kind : OpKind::Unknown;
  if (entry.kind == OpKind::Constant)
    if (auto elements =
            dyn_cast_or_null<ElementsAttr>(attributeOf(op, "value")))
      if (!isa<DenseIntOrFPElementsAttr>(elements) || !elements.isSplat())
        return OpKind::Unknown;
  // Block pointers, which Triton 3.6 may still have, take other operands.
  if ((entry.kind == OpKind::Load || entry.kind == OpKind::Store) &&
      op->getNumOperands() &&
      pointeeName(op->getOperand(0).getType()).starts_with("tensor"))
    return OpKind::Unknown;
  return entry.kind;
}

Arithmetic arithmeticOf(Operation *op) { return entryOf(op).arithmetic; }

Comparison comparisonOf(Operation *op) {
  // The four unsigned predicates follow the four signed ones.
  uint64_t predicate = integerOf(op, "predicate").value_or(0);
  return Comparison(predicate < 2 ? predicate : 2 + (predicate - 2) % 4);
}

bool roundsToBf16(Operation *op) {
  return kindOf(op) == OpKind::Elementwise &&
         getElementTypeOrSelf(op->getResult(0)).isBF16() &&
         !llvm::is_contained({Arithmetic::Select, Arithmetic::Cast},
                             arithmeticOf(op));
}

bool isComputation(Operation *op) {
  OpKind kind = kindOf(op);
  if (kind == OpKind::Reduce || kind == OpKind::Scan)
    return !op->walk([&](Operation *nested) {
                OpKind inner = kindOf(nested);
                bool acts = inner == OpKind::Unknown || inner == OpKind::Call ||
                            (inner >= OpKind::Load && inner <= OpKind::Barrier);
                return acts ? WalkResult::interrupt() : WalkResult::advance();
              }).wasInterrupted();
  return kind >= OpKind::Constant && kind <= OpKind::Dot;
}

bool isAccess(Operation *op) {
  OpKind kind = op ? kindOf(op) : OpKind::Unknown;
  return kind == OpKind::Load || kind == OpKind::Store ||
         kind == OpKind::Atomic;
}

bool isPlainRead(Operation *op) {
  OpKind kind = kindOf(op);
  return kind == OpKind::LocalLoad ||
         (kind == OpKind::Load && !integerOf(op, "isVolatile").value_or(0));
}

Attribute attributeOf(Operation *op, StringRef name) {
  if (DictionaryAttr properties = propertiesOf(op))
    if (Attribute found = properties.get(name))
      return found;
  return op->getDiscardableAttr(name);
}

static std::optional<int64_t> toInteger(Attribute attribute) {
  auto integer = dyn_cast_or_null<IntegerAttr>(attribute);
  if (!integer)
    return std::nullopt;
  APInt value = integer.getValue();
  if (value.getBitWidth() <= 1)
    return !value.isZero();
  return value.trySExtValue();
}

std::optional<int64_t> integerOf(Operation *op, StringRef name) {
  return toInteger(attributeOf(op, name));
}

std::optional<int64_t> constantOf(Operation *op) {
  if (!op || kindOf(op) != OpKind::Constant)
    return std::nullopt;
  Attribute value = attributeOf(op, "value");
  if (auto splat = dyn_cast_or_null<SplatElementsAttr>(value))
    value = splat.getSplatValue<Attribute>();
  return toInteger(value);
}

SmallVector<int64_t> hintOf(Value value, StringRef name) {
  SmallString<32> key({"tt.", name});
  Attribute hint;
  if (Operation *op = value.getDefiningOp()) {
    hint = op->getDiscardableAttr(key);
  } else {
    auto argument = cast<BlockArgument>(value);
    auto all = dyn_cast_or_null<ArrayAttr>(
        attributeOf(argument.getOwner()->getParentOp(), "arg_attrs"));
    if (all && argument.getOwner()->isEntryBlock() &&
        argument.getArgNumber() < all.size())
      if (auto own = dyn_cast<DictionaryAttr>(all[argument.getArgNumber()]))
        hint = own.get(key);
  }
  SmallVector<int64_t> values;
  if (std::optional<int64_t> single = toInteger(hint))
    values.push_back(*single);
  else if (auto list = dyn_cast_or_null<DenseIntElementsAttr>(hint))
    if (list.size() == int64_t(std::max<size_t>(shapeOf(value).size(), 1)))
      for (const APInt &entry : list)
        values.push_back(entry.getLimitedValue(INT32_MAX));
  return values;
}

unsigned axisOf(Operation *op) { return integerOf(op, "axis").value_or(-1); }

Dims transposeOrderOf(Operation *op) {
  auto order = dyn_cast_or_null<DenseI32ArrayAttr>(attributeOf(op, "order"));
  return order ? Dims(order.asArrayRef()) : Dims();
}

int64_t rangeStartOf(Operation *op) {
  return integerOf(op, "start").value_or(0);
}

Value maskOf(Operation *op) {
  unsigned index = kindOf(op) == OpKind::Load ? 1 : 2;
  return index < op->getNumOperands() && !isCompareAndSwap(op)
             ? op->getOperand(index)
             : Value();
}

StringRef symbolOf(Operation *function) {
  return stringOf(function, "sym_name");
}

StringRef calleeOf(Operation *call) {
  auto callee =
      dyn_cast_or_null<FlatSymbolRefAttr>(attributeOf(call, "callee"));
  return callee ? callee.getValue() : "";
}

bool isPublic(Operation *function) {
  return stringOf(function, "sym_visibility") != "private";
}

bool isCompareAndSwap(Operation *op) { return isNamed(op, {"tt.atomic_cas"}); }

bool changesLayout(Operation *op) {
  return entryOf(op).kind == OpKind::Convert && op->getNumOperands() == 1 &&
         op->getNumResults() == 1 && isTensor(op->getResult(0));
}

bool mayReorder(Operation *op) {
  return bool(attributeOf(op, "allow_reorder"));
}

bool hasEfficientLayout(Operation *op) {
  return bool(attributeOf(op, "efficient_layout"));
}

bool isAsyncDot(Operation *op) {
  return isNamed(op, {"ttng.warp_group_dot_wait"}) ||
         (isMatmul(op) && integerOf(op, "isAsync").value_or(0));
}

bool isMatmul(Operation *op) {
  return isNamed(op, {"tt.dot", "tt.dot_scaled", "ttng.warp_group_dot",
                      "ttng.tc_gen5_mma", "ttng.tc_gen5_mma_scaled"});
}

bool stagesOperand(Operation *op) {
  return entryOf(op).kind == OpKind::Upcast ||
         isNamed(op, {"ttg.local_alloc", "ttg.local_store", "ttng.tmem_alloc",
                      "amdg.in_thread_transpose"});
}

bool isAtomic(Operation *op) {
  return op->getNumResults() == 1 &&
         (kindOf(op) == OpKind::Atomic ||
          isNamed(op, {"amdg.buffer_atomic_rmw", "amdg.buffer_atomic_cas",
                       "tt.atomic_load", "tt.atomic_poll"}));
}

std::optional<int64_t> blindUpdateOf(Operation *op) {
  constexpr int64_t kRelaxed = 1, kExchange = 10;
  std::optional<int64_t> update = integerOf(op, "atomic_rmw_op");
  return op->use_empty() && integerOf(op, "sem") == kRelaxed &&
                 update != kExchange
             ? update
             : std::nullopt;
}

bool isVolatileLoad(Operation *op) {
  return kindOf(op) == OpKind::Load && !isPlainRead(op);
}

/// The bits of a barrier's `addrSpace`.
constexpr int kSharedSpace = 1, kGlobalSpaces = 2 | 4, kAllSpaces = 31;

bool waitsForBlock(Operation *op) {
  return kindOf(op) == OpKind::Barrier
             ? integerOf(op, "addrSpace").value_or(kAllSpaces) & kSharedSpace
             : isNamed(op, {"ttg.async_wait"});
}

bool fencesGlobalMemory(Operation *op) {
  return isNamed(op, {"gpu.barrier"}) ||
         (isNamed(op, {"ttg.barrier"}) &&
          !(~integerOf(op, "addrSpace").value_or(0) & kGlobalSpaces));
}

bool unpacksPairs(Operation *upcast) {
  return !isNamed(upcast, {"amdg.scaled_upcast_fp8"});
}

bool transposesPacked(Operation *op) {
  return kindOf(op) == OpKind::LocalLoad && !isNamed(op, {"ttg.local_load"});
}

bool isFloatProduct(Operation *op) { return isNamed(op, {"arith.mulf"}); }

bool isFloatSum(Operation *op) {
  return isNamed(op, {"arith.addf", "arith.subf"});
}

Operation *soleCombinerOf(Operation *op) {
  if (!op->getRegion(0).hasOneBlock())
    return nullptr;
  Block &body = op->getRegion(0).front();
  Operation *first = &body.front();
  bool isSole = body.getNumArguments() == 2 &&
                first->getNextNode() == &body.back() &&
                llvm::equal(first->getResults(), body.back().getOperands()) &&
                first->getNumOperands() == 2 &&
                llvm::all_of(body.getArguments(), [&](Value argument) {
                  return llvm::is_contained(first->getOperands(), argument);
                });
  return isSole ? first : nullptr;
}

bool requestsPipelining(Operation *loop) {
  return integerOf(loop, "tt.num_stages").value_or(0) > 1;
}

Value stripConverts(Value value) {
  while (Operation *op = value.getDefiningOp()) {
    if (kindOf(op) != OpKind::Convert)
      break;
    value = op->getOperand(0);
  }
  return value;
}

bool isTensor(Value value) { return isa<RankedTensorType>(value.getType()); }

bool holdsPointers(Type type) { return !pointeeName(type).empty(); }

bool fitsBuffer(Value value) {
  Type element = getElementTypeOrSelf(value);
  return element.isIntOrFloat() && !element.isInteger(1);
}

unsigned elementBytes(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isIntOrFloat()
             ? std::clamp(element.getIntOrFloatBitWidth() / 8, 1u, 8u)
             : 8;
}

unsigned pointeeBytes(Type type) {
  // Every scalar type's name has its width as its first number.
  StringRef name = pointeeName(type);
  unsigned bits = 0;
  name = name.drop_until(llvm::isDigit);
  if (name.consumeInteger(10, bits))
    return 8;
  return std::clamp(bits / 8, 1u, 8u);
}

uint64_t tensorBytes(Value value) {
  return uint64_t(elementBytes(value.getType())) << indexBits(shapeOf(value));
}

ArrayRef<int64_t> shapeOf(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? type.getShape() : ArrayRef<int64_t>();
}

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

SmallVector<NamedAttribute> meaningOf(Operation *op) {
  NamedAttrList all(op->getDiscardableAttrDictionary());
  if (DictionaryAttr properties = propertiesOf(op))
    all.append(properties.getValue());
  all.erase("function_type");
  all.erase("allow_reorder");
  if (kindOf(op) == OpKind::Gather)
    all.erase("efficient_layout");
  if (auto splat = dyn_cast_or_null<SplatElementsAttr>(all.get("value")))
    all.set("value", splat.getSplatValue<Attribute>());
  return llvm::to_vector(all.getDictionary(op->getContext()));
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

} // namespace triton_ext
