#include "Lowering/Instructions.h"

#include "IR/Views.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace triton_ext {
namespace {

struct Sequence {
  InstructionMix nvidia, amd;

  InstructionMix on(const Target &target) const {
    return target.vendor == Target::Nvidia ? nvidia : amd;
  }
};

// These are counts for one element of 32 bits, in the machine code that Triton
// 3.8 gives for cuda:90 and gfx942.
constexpr Sequence kFloatDivision{{9, 3, 1}, {11, 0, 1}};
/// AMD's backend expands each division in full, even by a constant.
constexpr Sequence kFloatReciprocal{{6, 3, 1}, {}};
constexpr Sequence kFloatDivisionByConstant{{1, 0, 0}, {11, 0, 1}};
constexpr Sequence kDivision{{24, 10, 3}, {27, 0, 1}};
constexpr Sequence kUnsignedDivision{{19, 8, 3}, kDivision.amd};
/// One of 64 bits, whose operands fit 32. A branch finds that out for each
/// element, so none share a reciprocal.
constexpr Sequence kWideDivision{{36, 14, 3}, {54, 0, 2}};
constexpr Sequence kReciprocal{{10, 4, 3}, {10, 0, 1}};
constexpr Sequence kDivisionByConstant{{3, 2, 0}, {4, 0, 0}};

/// By the names of ops and of library functions, separated by spaces.
constexpr std::pair<StringLiteral, Sequence> kSequences[] = {
    {"math.absf arith.negf", {}},
    {"arith.cmpf arith.sitofp arith.uitofp math.absi __nv_isnanf "
     "arith.maxnumf arith.minnumf",
     {{1, 1, 0}, {1, 0, 0}}},
    {"arith.maximumf arith.minimumf", {{1, 1, 0}, {3, 0, 0}}},
    {"math.exp2 math.sqrt math.rsqrt", {{1, 0, 1}, {1, 0, 1}}},
    {"math.exp", {{5, 1, 1}, {7, 0, 1}}},
    {"__nv_exp2f __ocml_exp2_f32 __nv_rsqrtf __ocml_rsqrt_f32",
     {{1, 0, 1}, {6, 0, 1}}},
    {"__nv_sqrtf __ocml_sqrt_f32", {{1, 0, 1}, {14, 0, 1}}},
    {"__nv_expf __ocml_exp_f32", {{9, 1, 1}, {13, 0, 1}}},
    {"math.log __nv_logf __ocml_log_f32", {{25, 10, 0}, {12, 0, 1}}},
    {"__nv_log1pf __ocml_log1p_f32", {{29, 10, 0}, {110, 0, 1}}},
    {"math.tanh __nv_tanhf __ocml_tanh_f32", {{21, 5, 2}, {28, 0, 2}}},
    {"math.erf __nv_erff __ocml_erf_f32", {{28, 10, 1}, {33, 0, 1}}},
};

const Sequence *listedSequenceOf(Operation *op) {
  static const llvm::StringMap<Sequence> table = [] {
    llvm::StringMap<Sequence> byName;
    for (auto [names, sequence] : kSequences)
      for (StringRef name : llvm::split(names, ' '))
        byName[name] = sequence;
    return byName;
  }();
  StringRef symbol =
      infoOf(op).cost == CostClass::Routine ? stringOf(op, "symbol") : "";
  auto found = table.find(symbol.empty() ? nameOf(op) : symbol);
  return found == table.end() ? nullptr : &found->second;
}

InstructionMix operator*(double count, InstructionMix mix) {
  return {count * mix.all, count * mix.halfRate, count * mix.specials};
}

unsigned wordsOf(Operation *op) {
  return elementBytes(op->getResult(0).getType()) == 8 ? 2 : 1;
}

bool dividesFloats(Operation *op) { return isNamed(op, {"arith.divf"}); }

bool divides(Operation *op) {
  return dividesFloats(op) || infoOf(op).cost == CostClass::Division;
}

bool isWideDivision(Operation *op) {
  return integerWidthOf(op->getResult(0)) > 32 &&
         !constantAttrOf(op->getOperand(1));
}

/// Whether a product becomes part of a multiply-add. A sum takes in only one.
bool fusesIntoSum(Operation *product) {
  auto soleUse = [](Operation *op) {
    return isFloatProduct(op) ? soleUseOf(op->getResult(0), {OpKind::Convert})
                              : nullptr;
  };
  OpOperand *use = soleUse(product);
  if (!use || !isFloatSum(use->getOwner()))
    return false;
  Operation *first = producerOf(use->getOwner()->getOperand(0));
  return use->getOperandNumber() == 0 || !first || !soleUse(first);
}

InstructionMix mixBeforeRounding(const Target &target, Operation *op) {
  const OpInfo &info = infoOf(op);
  Type result = getElementTypeOrSelf(op->getResult(0));
  unsigned words = wordsOf(op);
  if (divides(op)) {
    bool isConstant = bool(constantAttrOf(op->getOperand(1)));
    if (isWideDivision(op))
      return kWideDivision.on(target);
    Sequence sequence =
        dividesFloats(op)
            ? (isConstant ? kFloatDivisionByConstant : kFloatDivision)
        : isConstant     ? kDivisionByConstant
        : isUnsigned(op) ? kUnsignedDivision
                         : kDivision;
    return words * sequence.on(target);
  }
  if (const Sequence *listed = listedSequenceOf(op))
    return words * listed->on(target);
  if (fusesIntoSum(op))
    return {};

  InstructionMix mix{.all = double(instructionsPerElement(op)),
                     .specials = double(info.cost >= CostClass::Special)};
  switch (info.arithmetic) {
  case Arithmetic::Other:
    // Unpacking bf16 is a shift or a mask, and one instruction packs a pair.
    if (isNamed(op, {"arith.extf"}) &&
        getElementTypeOrSelf(op->getOperand(0)).isBF16())
      return {1, 1, 0};
    return isNamed(op, {"arith.truncf"}) && target.vendor == Target::Nvidia
               ? InstructionMix{0.5, 0.5, 0}
               : mix;
  case Arithmetic::Mul:
  case Arithmetic::AddPointer:
    return mix;
  case Arithmetic::Cast:
    if (!isSignExtension(op) && !isZeroExtension(op))
      return {};
    break;
  case Arithmetic::And:
  case Arithmetic::Or:
  case Arithmetic::Xor:
    // One instruction takes three predicates, or a comparison and a predicate.
    if (result.isInteger(1))
      mix.all /= 2;
    break;
  default:
    break;
  }
  mix.halfRate = mix.all;
  return mix;
}

} // namespace

InstructionMix instructionMixOf(const Target &target, Operation *op) {
  if (!instructionsPerElement(op))
    return {};
  InstructionMix mix = mixBeforeRounding(target, op);
  if (roundsToBf16(op))
    mix.all += target.bf16Instructions - 1;
  return mix;
}

InstructionMix reciprocalMixOf(const Target &target, Operation *op) {
  if (!divides(op) || constantAttrOf(op->getOperand(1)) || isWideDivision(op))
    return {};
  return wordsOf(op) *
         (dividesFloats(op) ? kFloatReciprocal : kReciprocal).on(target);
}

unsigned instructionsPerElement(Operation *op) {
  CostClass cost = infoOf(op).cost;
  if (cost == CostClass::Free || kindOf(op) == OpKind::Unknown)
    return 0;
  unsigned words = wordsOf(op);
  switch (cost) {
  case CostClass::Division:
    // By a constant it is a multiplication and a few shifts.
    return (constantOf(cast<BinaryOp>(op).getRhs()) ? 4 : 16) * words;
  case CostClass::Special:
    return 4 * words;
  case CostClass::Routine:
    return 20 * words;
  case CostClass::Single:
    return 1;
  default:
    return words;
  }
}

unsigned widestAtomic(const Target &target, Operation *op) {
  constexpr int64_t kFloatAdd = 5;
  unsigned bytes = elementBytes(op->getResult(0).getType());
  if (target.vendor == Target::Amd ||
      integerOf(op, "atomic_rmw_op") != kFloatAdd || bytes == 8)
    return 1;
  return std::max(target.floatAtomicBytes / bytes, 1u);
}

bool gathersByShuffles(const LinearLayout &source, const LinearLayout &indices,
                       unsigned axis) {
  auto columns = [&](const LinearLayout &layout, Bases LinearLayout::*level) {
    return llvm::map_to_vector(layout.*level, [&](Basis basis) {
      unsigned dim = dimOf(layout.shape, basis);
      return !basis || dim == axis
                 ? std::pair(axis, Basis(0))
                 : std::pair(dim, basis / strideOf(layout.shape, dim));
    });
  };
  for (const LinearLayout *layout : {&source, &indices})
    if (countBases(layout->warp, maskOf(layout->shape, axis)) ||
        countBases(layout->block, maskOf(layout->shape, axis)))
      return false;
  return llvm::all_of(std::array{&LinearLayout::lane, &LinearLayout::warp,
                                 &LinearLayout::block},
                      [&](auto level) {
                        return columns(source, level) ==
                               columns(indices, level);
                      });
}

double shufflesOnceTiled(const LinearLayout &source,
                         const LinearLayout &indices, unsigned axis) {
  // Lanes go along the axis first, and warps only across it.
  double length = source.shape[axis], lanes = 1u << source.lane.size();
  double columns = (1u << indexBits(source.shape)) / length;
  double along = std::min(length, lanes);
  double across = lanes / along * (1u << source.warp.size());
  double picks = std::max<double>(indices.shape[axis], length) / along;
  return std::max(columns / across, 1.0) * picks * length / along;
}

} // namespace triton_ext
