#include "IR/Ops.h"

#include "IR/Assembly.h"
#include "mlir/IR/BuiltinTypes.h"

namespace triton_ext {

/// Whether each result element depends on its own operand elements alone.
static bool isElementByElement(Operation *op) {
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
         isLaneLocal(stringOf(op, "asm_string"));
}

/// Whether there is a scale for each element, which stays in its thread.
/// gfx1250 takes scales from other lanes.
static bool hasPlainScales(Operation *op) {
  if (op->getNumOperands() != 2 || op->getNumResults() != 1)
    return true;
  auto module = op->getParentOfType<ModuleOp>();
  return shapeOf(op->getOperand(1)) == shapeOf(op->getResult(0)) &&
         !(module && stringOf(module, "ttg.target").contains("gfx125"));
}

static bool isAddress(Value value) {
  auto opaque = dyn_cast<OpaqueType>(getElementTypeOrSelf(value));
  return holdsPointers(value.getType()) ||
         (opaque && opaque.getTypeData().starts_with("tensordesc"));
}

OpKind kindOf(Operation *op) {
  if (!op)
    return OpKind::Unknown;
  const OpInfo &entry = infoOf(op);
  if (entry.cost == CostClass::Routine &&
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

Treatment treatmentOf(Operation *op) {
  using enum Treatment;
  OpKind kind = kindOf(op);
  // How often a combiner runs, and in which threads, depends on the layout.
  if (kind == OpKind::Reduce || kind == OpKind::Scan)
    return isComputation(op) ? HasRule : NeedsStock;
  if (kind != OpKind::Unknown)
    return HasRule;
  if (changesLayout(op) ||
      llvm::none_of(llvm::concat<Value>(op->getOperands(), op->getResults()),
                    isTensor))
    return Kept;
  Treatment named = infoOf(op).treatment;
  return named == HasRule ? NeedsStock : named;
}

Effect globalEffectOf(Operation *op) {
  // Assembly that is not pure can make an address of any integer.
  if (integerOf(op, "pure") == 0)
    return Effect::Writes;
  const OpInfo &info = infoOf(op);
  if (kindOf(op) != OpKind::Unknown)
    return info.global;
  if (llvm::none_of(op->getOperands(), isAddress))
    return Effect::None;
  return info.treatment == Treatment::HasRule ? Effect::Writes : info.global;
}

Comparison comparisonOf(Operation *op) {
  // The four unsigned predicates follow the four signed ones.
  uint64_t predicate = integerOf(op, "predicate").value_or(0);
  return Comparison(predicate < 2 ? predicate : 2 + (predicate - 2) % 4);
}

bool isUnsigned(Operation *op) {
  constexpr int64_t kFirstUnsigned = 6;
  return isNamed(op, {"arith.cmpi"})
             ? integerOf(op, "predicate") >= kFirstUnsigned
             : isNamed(op, {"arith.divui", "arith.remui", "arith.shrui",
                            "arith.minui", "arith.maxui", "arith.extui",
                            "arith.uitofp"});
}

bool roundsToBf16(Operation *op) {
  return kindOf(op) == OpKind::Elementwise &&
         getElementTypeOrSelf(op->getResult(0)).isBF16() &&
         !llvm::is_contained({Arithmetic::Select, Arithmetic::Cast},
                             arithmeticOf(op));
}

bool repeatsElements(Operation *op) {
  using enum OpKind;
  return llvm::is_contained({Splat, Broadcast, ExpandDims}, kindOf(op));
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
  return kindOf(op) >= OpKind::Load && kindOf(op) <= OpKind::Atomic;
}

bool isPlainRead(Operation *op) {
  OpKind kind = kindOf(op);
  return kind == OpKind::LocalLoad ||
         (kind == OpKind::Load && !integerOf(op, "isVolatile").value_or(0));
}

Attribute constantAttrOf(Value value) {
  Operation *op = producerOf(value);
  if (kindOf(op) != OpKind::Constant)
    return {};
  Attribute constant = attributeOf(op, "value");
  auto splat = dyn_cast_or_null<SplatElementsAttr>(constant);
  return splat ? splat.getSplatValue<Attribute>() : constant;
}

unsigned axisOf(Operation *op) { return integerOf(op, "axis").value_or(-1); }

Dims transposeOrderOf(Operation *op) {
  auto order = dyn_cast_or_null<DenseI32ArrayAttr>(attributeOf(op, "order"));
  return order ? Dims(order.asArrayRef()) : Dims();
}

int64_t rangeStartOf(Operation *op) {
  return integerOf(op, "start").value_or(0);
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
bool isProgramId(Operation *op) { return isNamed(op, {"tt.get_program_id"}); }
bool isAssume(Operation *op) { return isNamed(op, {"llvm.intr.assume"}); }
bool isUnscaledDot(Operation *op) { return isNamed(op, {"tt.dot"}); }
bool isSignExtension(Operation *op) { return isNamed(op, {"arith.extsi"}); }
bool isZeroExtension(Operation *op) { return isNamed(op, {"arith.extui"}); }
bool isIntToPointer(Operation *op) { return isNamed(op, {"tt.int_to_ptr"}); }

bool isFloatToInt(Operation *op) {
  return isNamed(op, {"arith.fptosi", "arith.fptoui"});
}

bool mayNarrowFloats(Operation *op) {
  return isNamed(op, {"arith.truncf", "tt.fp_to_fp"});
}

bool isSameSizePointerCast(Operation *op) {
  if (!isNamed(op, {"tt.bitcast"}))
    return false;
  Type from = op->getOperand(0).getType(), to = op->getResult(0).getType();
  return holdsPointers(from) && holdsPointers(to) &&
         pointeeBytes(from) == pointeeBytes(to);
}

bool changesLayout(Operation *op) {
  return infoOf(op).kind == OpKind::Convert && op->getNumOperands() == 1 &&
         op->getNumResults() == 1 && isTensor(op->getResult(0));
}

bool mayReorder(Operation *op) {
  return bool(attributeOf(op, "allow_reorder"));
}

Value indicesBeforeWrapping(Operation *gather) {
  Operation *cut = producerOf(gather->getOperand(1));
  int64_t last = shapeOf(gather->getOperand(0))[axisOf(gather)] - 1;
  return arithmeticOf(cut) == Arithmetic::And &&
                 constantOf(cut->getOperand(1)) == last
             ? cut->getOperand(0)
             : Value();
}

bool hasEfficientLayout(Operation *op) {
  return bool(attributeOf(op, "efficient_layout"));
}

bool isAsyncDot(Operation *op) {
  return isNamed(op, {"ttng.warp_group_dot_wait"}) ||
         (isMatmul(op) && integerOf(op, "isAsync").value_or(0));
}

bool isMatmul(Operation *op) { return infoOf(op).trait == Trait::Matmul; }

bool stagesOperand(Operation *op) {
  return infoOf(op).trait == Trait::StagesOperand;
}

bool isAtomic(Operation *op) {
  return op->getNumResults() == 1 && infoOf(op).trait == Trait::Atomic;
}

bool ordersMemory(Operation *op) {
  constexpr int64_t kRelaxed = 1;
  return isAtomic(op) && integerOf(op, "sem") != kRelaxed;
}

bool reducesIntoMemory(Operation *op) {
  constexpr int64_t kExchange = 10;
  return op->use_empty() &&
         integerOf(op, "atomic_rmw_op").value_or(kExchange) != kExchange;
}

bool isUnrepeatable(Operation *op) {
  if (kindOf(op) != OpKind::Load)
    return integerOf(op, "pure") == 0;
  // From Triton 3.9, the modifier is a part of a policy.
  constexpr int64_t kFetchAnew = 7;
  auto policy = dyn_cast_or_null<OpaqueAttr>(attributeOf(op, "cachePolicy"));
  return !isPlainRead(op) || integerOf(op, "cache") == kFetchAnew ||
         (policy && policy.getAttrData().contains("cache_modifier = cv"));
}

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
  while (kindOf(value.getDefiningOp()) == OpKind::Convert)
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

OpOperand *soleUseOf(Value value, ArrayRef<OpKind> past) {
  while (value.hasOneUse() &&
         llvm::is_contained(past, kindOf(*value.user_begin())))
    value = value.user_begin()->getResult(0);
  return value.hasOneUse() ? &*value.use_begin() : nullptr;
}

bool allUsersPastConverts(Value value, function_ref<bool(Operation *)> holds) {
  return llvm::all_of(value.getUsers(), [&](Operation *user) {
    return kindOf(user) == OpKind::Convert
               ? allUsersPastConverts(user->getResult(0), holds)
               : holds(user);
  });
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

} // namespace triton_ext
