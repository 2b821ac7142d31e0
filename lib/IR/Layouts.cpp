#include "IR/Layouts.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/InterleavedRange.h"

namespace triton_ext {
namespace {

/// Larger than any count or basis of a tensor that Triton accepts.
constexpr int64_t kMaxField = 1 << 24;
/// Bits of a register index, and of a lane, warp or block index.
constexpr unsigned kMaxRegisterBits = 24, kMaxThreadBits = 7;

/// The fields of one encoding. Any unexpected field makes the encoding unknown,
/// and tensors in an unknown encoding are left as they are.
class Fields {
public:
  explicit Fields(DictionaryAttr fields) : fields(fields) {}

  bool understood() const { return valid && used == fields.size(); }
  void require(bool condition) { valid &= condition; }

  Attribute take(StringRef name) {
    Attribute field = fields.get(name);
    used += bool(field);
    return field;
  }

  unsigned number(StringRef name, std::optional<unsigned> fallback = {}) {
    Attribute field = take(name);
    return !field && fallback ? *fallback : toNumber(field);
  }

  Dims numbers(StringRef name) { return toNumbers(take(name)); }

  /// `size` powers of two, or `fallback` if the field is absent.
  Dims counts(StringRef name, unsigned size, Dims fallback = {}) {
    Dims values = fields.get(name) ? numbers(name) : fallback;
    require(values.size() == size && llvm::all_of(values, llvm::isPowerOf2_32));
    return values;
  }

  SmallVector<Dims, 0> bases(StringRef name, unsigned &rank) {
    SmallVector<Dims, 0> points;
    Attribute field = take(name);
    require(!field || isa<ArrayAttr>(field));
    if (auto list = dyn_cast_or_null<ArrayAttr>(field))
      for (Attribute point : list) {
        points.push_back(toNumbers(point));
        rank = rank ? rank : points.back().size();
        require(points.back().size() == rank);
      }
    return points;
  }

private:
  unsigned toNumber(Attribute field) {
    auto integer = dyn_cast_or_null<IntegerAttr>(field);
    require(integer && integer.getValue().ule(kMaxField));
    return valid ? integer.getValue().getZExtValue() : 1;
  }

  Dims toNumbers(Attribute field) {
    Dims values;
    require(isa_and_nonnull<ArrayAttr>(field));
    if (valid)
      for (Attribute element : cast<ArrayAttr>(field))
        values.push_back(toNumber(element));
    return values;
  }

  DictionaryAttr fields;
  unsigned used = 0;
  bool valid = true;
};

void readBlocked(Fields &fields, Encoding &enc) {
  enc.order = fields.numbers("order");
  enc.rank = enc.order.size();
  for (unsigned dim = 0; dim < enc.rank; ++dim)
    fields.require(llvm::is_contained(enc.order, dim));
  enc.sizePerThread = fields.counts("sizePerThread", enc.rank);
  enc.threadsPerWarp = fields.counts("threadsPerWarp", enc.rank);
  enc.warpsPerCTA = fields.counts("warpsPerCTA", enc.rank);
}

void readWarps(Fields &fields, Encoding &enc) {
  enc.warpsPerCTA = fields.numbers("warpsPerCTA");
  enc.rank = enc.warpsPerCTA.size();
  fields.require(llvm::all_of(enc.warpsPerCTA, llvm::isPowerOf2_32));
  enc.tilesPerWarp = fields.counts("tilesPerWarp", enc.rank, Dims(enc.rank, 1));
}

void readNvidiaMma(Fields &fields, Encoding &enc) {
  readWarps(fields, enc);
  enc.version = fields.number("versionMajor");
  fields.take("versionMinor");
  fields.require(enc.version == 2 || enc.version == 3);
  enc.instrShape = fields.counts("instrShape", enc.version == 3 ? 3 : enc.rank);
}

void readMfma(Fields &fields, Encoding &enc) {
  readWarps(fields, enc);
  enc.version = fields.number("version");
  enc.instrShape = fields.counts("instrShape", 3);
  enc.transposed = fields.number("isTransposed", 0);
  enc.elementBits = fields.number("elementBitWidth", 32);
}

void readWmma(Fields &fields, Encoding &enc) {
  if (auto tiles = dyn_cast_or_null<DictionaryAttr>(fields.take("ctaLayout"))) {
    Fields nested(tiles);
    enc.reg = nested.bases("register", enc.rank);
    enc.warp = nested.bases("warp", enc.rank);
    fields.require(nested.understood());
    enc.rank = fields.number("rank", enc.rank ? enc.rank : 2);
    for (const Dims &step : llvm::concat<Dims>(enc.reg, enc.warp))
      fields.require(step.size() == enc.rank);
  } else {
    readWarps(fields, enc);
  }
  enc.version = fields.number("version");
  enc.instrShape = fields.counts("instrShape", 3, {16, 16, 16});
  enc.transposed = fields.number("isTranspose", 0);
}

void readLinear(Fields &fields, Encoding &enc) {
  enc.reg = fields.bases("register", enc.rank);
  enc.lane = fields.bases("lane", enc.rank);
  enc.warp = fields.bases("warp", enc.rank);
  enc.block = fields.bases("block", enc.rank);
}

/// Whether each basis is zero or a distinct single bit, and all bits occur. The
/// layout algebra and the cost model assume that.
bool isPermutation(const LinearLayout &layout) {
  if (layout.reg.size() > kMaxRegisterBits ||
      std::max({layout.lane.size(), layout.warp.size(), layout.block.size()}) >
          kMaxThreadBits)
    return false;
  Basis seen = 0;
  for (Basis basis : llvm::concat<const Basis>(layout.reg, layout.lane,
                                               layout.warp, layout.block)) {
    if ((basis & (basis - 1)) || (basis & seen))
      return false;
    seen |= basis;
  }
  return seen + 1 == Basis(1) << indexBits(layout.shape);
}

std::string listOf(const Dims &values) {
  return llvm::interleaved_array(values);
}

std::string listOf(const SmallVector<Dims, 0> &points) {
  return llvm::interleaved_array(
      llvm::map_range(points, [](const Dims &point) { return listOf(point); }));
}

/// Prints `enc` exactly as Triton does, since attributes are interned by text.
std::string textOf(const Encoding &enc) {
  std::string text;
  auto field = [&](const char *prefix, const auto &values) {
    text += prefix + (" = " + listOf(values));
  };
  if (enc.kind == Encoding::Blocked) {
    field("blocked<{sizePerThread", enc.sizePerThread);
    field(", threadsPerWarp", enc.threadsPerWarp);
    field(", warpsPerCTA", enc.warpsPerCTA);
    field(", order", enc.order);
    if (!enc.block.empty())
      field(", CGALayout", enc.block);
  } else {
    field("linear<{register", enc.reg);
    field(", lane", enc.lane);
    field(", warp", enc.warp);
    field(", block", enc.block);
  }
  return text + "}>";
}

std::string textOf(Attribute encoding) {
  auto opaque = cast<OpaqueAttr>(encoding);
  return ("#" + opaque.getDialectNamespace().getValue() + "." +
          opaque.getAttrData())
      .str();
}

/// Each dimension as its bits in unary, then a stop bit.
uint64_t packShape(ArrayRef<int64_t> shape) {
  uint64_t packed = 1;
  for (int64_t size : shape)
    packed = packed * size * 2 + 1;
  return packed;
}

} // namespace

const Encoding *Layouts::read(StringRef text) {
  return read(OpaqueAttr::get(StringAttr::get(context, "ttg"), text,
                              NoneType::get(context)));
}

const Encoding *Layouts::read(Attribute attribute) {
  if (const Encoding *found = encodings.lookup(attribute))
    return found;
  Encoding &enc = encodingStorage.emplace_back();
  encodings[attribute] = &enc;
  attributes[&enc] = attribute;

  auto opaque = dyn_cast<OpaqueAttr>(attribute);
  if (!opaque || opaque.getDialectNamespace() != "ttg")
    return &enc;
  auto [family, body] = opaque.getAttrData().split('<');
  if (!body.consume_back(">"))
    return &enc;
  ScopedDiagnosticHandler quiet(context, [](Diagnostic &) {});
  auto dictionary =
      dyn_cast_or_null<DictionaryAttr>(parseAttribute(body, context));
  if (!dictionary)
    return &enc;

  Fields fields(dictionary);
  Encoding::Kind kind = Encoding::Unknown;
  Attribute parent = fields.take("parent");
  if (family == "slice" && parent) {
    kind = Encoding::Slice;
    enc.parent = read(parent);
    enc.slicedDim = fields.number("dim");
    enc.rank = enc.parent->rank - 1;
    fields.require(enc.slicedDim < enc.parent->rank);
  } else if (family == "dot_op" && parent) {
    kind = Encoding::DotOperand;
    enc.parent = read(parent);
    enc.rank = enc.parent->rank;
    enc.operandIndex = fields.number("opIdx");
    enc.kWidth = fields.number("kWidth", 1);
    fields.require(enc.operandIndex < 2 && llvm::isPowerOf2_32(enc.kWidth));
  } else if (family == "linear") {
    kind = Encoding::Linear;
    readLinear(fields, enc);
  } else {
    if (family == "blocked") {
      kind = Encoding::Blocked;
      readBlocked(fields, enc);
    } else if (family == "nvidia_mma") {
      kind = Encoding::NvidiaMma;
      readNvidiaMma(fields, enc);
    } else if (family == "amd_mfma") {
      kind = Encoding::Mfma;
      readMfma(fields, enc);
    } else if (family == "amd_wmma") {
      kind = Encoding::Wmma;
      readWmma(fields, enc);
    }
    enc.block = fields.bases("CGALayout", enc.rank);
  }
  if (kind >= Encoding::NvidiaMma)
    fields.require(enc.rank == 2 || enc.rank == 3);
  if (fields.understood())
    enc.kind = kind;
  else
    enc = Encoding();
  return &enc;
}

const Layout *Layouts::get(const Encoding *encoding, ArrayRef<int64_t> shape) {
  const Layout *&slot = layouts[{encoding, packShape(shape)}];
  if (!slot) {
    std::optional<LinearLayout> linear = linearize(*encoding, shape);
    bool known = linear && isPermutation(*linear);
    slot = &layoutStorage.emplace_back(Layout{
        encoding, known ? *linear : LinearLayout().reshaped(shape), known});
  }
  return slot;
}

const Layout *Layouts::of(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return nullptr;
  const Layout *&slot = byType[type];
  if (!slot)
    slot = get(read(type.getEncoding()), type.getShape());
  return slot;
}

Type Layouts::retype(Type type, const Layout *layout) const {
  return cast<RankedTensorType>(type).cloneWithEncoding(
      attribute(layout->encoding));
}

const Layout *Layouts::create(const Encoding &encoding,
                              ArrayRef<int64_t> shape) {
  return get(read(textOf(encoding)), shape);
}

const Layout *Layouts::slice(const Layout *layout, unsigned dim) {
  const Layout *&slot = slices[{layout, dim}];
  if (!slot) {
    Shape shape(layout->shape());
    shape.erase(shape.begin() + dim);
    slot = get(read(("slice<{dim = " + Twine(dim) +
                     ", parent = " + textOf(attribute(layout->encoding)) + "}>")
                        .str()),
               shape);
  }
  return slot;
}

const Layout *Layouts::operand(const Encoding *parent, unsigned index,
                               ArrayRef<int64_t> shape,
                               std::optional<unsigned> kWidth) {
  std::string text = "dot_op<{opIdx = " + std::to_string(index) +
                     ", parent = " + textOf(attribute(parent));
  if (kWidth)
    text += ", kWidth = " + std::to_string(*kWidth);
  return get(read(text + "}>"), shape);
}

const Layout *Layouts::encode(const LinearLayout &linear) {
  uint64_t shape = packShape(linear.shape);
  SmallVector<Basis, 32> key = {Basis(shape), Basis(shape >> 32)};
  for (const Bases *bases :
       {&linear.reg, &linear.lane, &linear.warp, &linear.block}) {
    key.push_back(bases->size());
    key.append(*bases);
  }
  const Layout *&slot = byLinearLayout[StringRef(
      reinterpret_cast<const char *>(key.data()), key.size_in_bytes())];
  if (!slot) {
    std::optional<Encoding> blocked = asBlocked(linear);
    slot = create(blocked ? *blocked : asLinear(linear), linear.shape);
  }
  return slot;
}

} // namespace triton_ext
