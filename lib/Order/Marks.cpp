#include "Order/Marks.h"

#include "Analysis/Addresses.h"
#include "IR/Ops.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "llvm/Support/xxhash.h"

#include <map>

namespace triton_ext {
namespace {

constexpr StringLiteral kKey = "triton_ext.mark";
constexpr unsigned kFields = 7;

/// What follows from how each value is computed.
class Forms {
public:
  struct Form {
    /// Equal for equal computations, with all of the kernel's pointer arguments
    /// counted as one.
    uint64_t number = 0;
    unsigned depth = 0;
    /// Whether all elements are equal, or are a sum of multiples of their
    /// indices.
    bool uniform = false, affine = false;
    /// Whether the differences between its elements are constants.
    bool isStatic = true;
    /// Whether the elements themselves are.
    bool isConstant = false;
  };

  explicit Forms(ModuleOp module) {
    for (Operation &function : *module.getBody())
      visit(&function, 0);
  }

  Form of(Value value) const { return forms.lookup(value); }

private:
  void visit(Operation *parent, unsigned outer) {
    for (Region &region : parent->getRegions()) {
      unsigned depth = outer + repeats(region);
      for (Block &block : region) {
        bool isKernel = kindOf(parent) == OpKind::Func && isPublic(parent) &&
                        block.isEntryBlock();
        for (Value argument : block.getArguments()) {
          Form &form = forms[argument] = opaque(argument, depth);
          if (isKernel && !isTensor(argument) &&
              holdsPointers(argument.getType()))
            form.number = pointeeBytes(argument.getType());
        }
        for (Operation &op : block) {
          visit(&op, depth);
          bool isPlain = isComputation(&op) && !op.getNumRegions() &&
                         op.getNumResults() == 1;
          for (Value result : op.getResults()) {
            Form form = isPlain ? computed(&op) : opaque(result, depth);
            forms[result] = form;
          }
        }
      }
    }
  }

  Form opaque(Value value, unsigned depth) {
    return {++count, depth, !isTensor(value), !isTensor(value)};
  }

  Form computed(Operation *op) {
    using enum OpKind;
    OpKind kind = kindOf(op);
    if (kind == Convert)
      return of(op->getOperand(0));
    Value result = op->getResult(0);
    std::vector<uintptr_t> key = {uintptr_t(op->getName().getAsOpaquePointer()),
                                  elementBytes(result.getType()),
                                  pointeeBytes(result.getType())};
    for (NamedAttribute attribute : meaningOf(op))
      key.push_back(uintptr_t(attribute.getValue().getAsOpaquePointer()));
    llvm::append_range(key, shapeOf(result));

    Form form;
    unsigned varying = 0;
    bool affine = true;
    form.isConstant =
        op->getNumOperands() || kind == Constant || kind == MakeRange;
    for (Value operand : op->getOperands()) {
      Form inner = of(operand);
      key.push_back(inner.number);
      form.depth = std::max(form.depth, inner.depth);
      varying += !inner.uniform;
      affine &= inner.affine;
      form.isStatic &= inner.isStatic && (arithmeticOf(op) != Arithmetic::Mul ||
                                          !inner.uniform || inner.isConstant);
      form.isConstant &= inner.isConstant;
    }
    // Two such ops may order the same elements differently.
    bool permutes = kind == Cat || mayReorder(op);
    // As a number, an address tells its argument from the others.
    if (op->getNumOperands() && holdsPointers(op->getOperand(0).getType()) &&
        !holdsPointers(result.getType()))
      key.push_back(uintptr_t(op));
    form.number =
        permutes ? ++count
                 : numbers.try_emplace(std::move(key), ++count).first->second;
    bool isView = llvm::is_contained(
        {Constant, Splat, ExpandDims, Broadcast, Reshape, Trans}, kind);
    form.uniform =
        !isTensor(result) || (!varying && (isView || kind == Elementwise));
    form.isStatic |= form.uniform;
    bool isLinear = llvm::is_contained({Arithmetic::Add, Arithmetic::Sub,
                                        Arithmetic::AddPointer},
                                       arithmeticOf(op)) ||
                    (arithmeticOf(op) == Arithmetic::Mul && varying == 1) ||
                    (arithmeticOf(op) == Arithmetic::Cast &&
                     elementBytes(result.getType()) >= 4);
    form.affine = form.uniform || kind == MakeRange ||
                  (affine && !permutes && (isView || isLinear));
    return form;
  }

  DenseMap<Value, Form> forms;
  std::map<std::vector<uintptr_t>, uint64_t> numbers;
  /// Past the sizes of elements, which number the pointer arguments.
  uint64_t count = 8;
};

/// For `Mark::distinct`. Each stride of an affine pointer must clear all that
/// the smaller ones reach.
uint64_t distinctnessOf(Operation *op, const Addresses &addresses,
                        const Forms &forms) {
  Value pointer = op->getOperand(0);
  if (!forms.of(pointer).affine)
    return 0;
  SmallVector<uint64_t> strides;
  for (unsigned bit = 0; bit < indexBits(shapeOf(pointer)); ++bit)
    strides.push_back(addresses.stride(pointer, bit));
  llvm::sort(strides);
  uint64_t reach = 0;
  for (uint64_t stride : strides) {
    if (stride <= reach)
      return 0;
    reach += stride;
  }
  if (forms.of(pointer).isStatic)
    return 1;
  // Under a stride that is known only at run time, rows may overlap, but not
  // where they are stored to: so it holds within one mask.
  if (kindOf(op) == OpKind::Atomic)
    return 0;
  return maskOf(op) ? forms.of(maskOf(op)).number : 2;
}

bool directsControl(Operation *op) {
  using enum OpKind;
  return llvm::is_contained({For, While, If, Branch, CondBranch, Return},
                            kindOf(op));
}

DenseI64ArrayAttr fieldsOf(FusedLoc location) {
  auto metadata = dyn_cast_or_null<DictionaryAttr>(location.getMetadata());
  auto fields = metadata ? metadata.getAs<DenseI64ArrayAttr>(kKey) : nullptr;
  return fields && fields.size() == kFields ? fields : nullptr;
}

} // namespace

Marks markOps(ModuleOp module) {
  ControlFlow flow(module);
  Addresses addresses(module, flow, Addresses::Trip::First);
  Forms forms(module);
  Marks marks;
  for (Operation *op : opsInOrder(module)) {
    if (globalEffectOf(op) == Effect::None && !directsControl(op))
      continue;
    Mark &mark = marks[op];
    mark.id = marks.size();
    if (!isAccess(op))
      continue;
    Value pointer = op->getOperand(0);
    mark.bases = 0;
    for (unsigned base : addresses.bases(pointer).set_bits())
      mark.bases |= base < 64 ? uint64_t(1) << base : ~uint64_t(0);
    const Addresses::Samples &at = addresses.offsets(pointer);
    mark.offsets = (llvm::xxh3_64bits(
                        ArrayRef(reinterpret_cast<const uint8_t *>(at.data()),
                                 at.size_in_bytes())) +
                    pointeeBytes(pointer.getType())) %
                       INT64_MAX +
                   1;
    Forms::Form form = forms.of(pointer);
    mark.form = form.number;
    mark.depth = form.depth;
    if (std::optional<int64_t> update = blindUpdateOf(op))
      mark.update = *update * 16 + pointeeBytes(pointer.getType());
    mark.distinct = distinctnessOf(op, addresses, forms);
  }
  return marks;
}

void writeMarks(const Marks &marks) {
  for (const auto &[op, mark] : marks) {
    Builder builder(op->getContext());
    Attribute fields = builder.getDenseI64ArrayAttr(
        {int64_t(mark.id), int64_t(mark.bases), int64_t(mark.offsets),
         int64_t(mark.form), int64_t(mark.depth), int64_t(mark.update),
         int64_t(mark.distinct)});
    op->setLoc(FusedLoc::get(
        op->getContext(), {op->getLoc()},
        builder.getDictionaryAttr(builder.getNamedAttr(kKey, fields))));
  }
}

std::optional<Mark> readMark(Operation *op) {
  std::optional<Mark> mark;
  op->getLoc()->walk([&](Location location) {
    auto fused = dyn_cast<FusedLoc>(location);
    DenseI64ArrayAttr at = fused ? fieldsOf(fused) : nullptr;
    if (!at)
      return WalkResult::advance();
    mark =
        Mark{uint64_t(at[0]), uint64_t(at[1]), uint64_t(at[2]), uint64_t(at[3]),
             uint64_t(at[4]), uint64_t(at[5]), uint64_t(at[6])};
    return WalkResult::interrupt();
  });
  return mark;
}

Marks readMarks(ModuleOp module) {
  Marks marks;
  for (Operation *op : opsInOrder(module))
    if (globalEffectOf(op) != Effect::None || directsControl(op))
      if (std::optional<Mark> mark = readMark(op))
        marks[op] = *mark;
  return marks;
}

void eraseMarks(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](FusedLoc location) -> std::optional<Attribute> {
    if (!fieldsOf(location) || location.getLocations().empty())
      return std::nullopt;
    return LocationAttr(location.getLocations().front());
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/false,
                                        /*replaceLocs=*/true);
}

} // namespace triton_ext
