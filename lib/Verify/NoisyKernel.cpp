// Writes a kernel that shows what rounding can do to each of its results, as in
// Monte Carlo arithmetic. Wherever our code may round otherwise than stock's,
// a value is scaled by a random factor within a few ulps of one.
//
// The kernel gains a last argument, the seed. The factor is a hash of it and
// of a value, so threads that hold copies of an element go on agreeing. A
// seed of zero gives no noise, and a negated seed gives the opposite noise.

#include "Check/Elements.h"
#include "IR/ControlFlow.h"
#include "IR/Dependencies.h"
#include "IR/Edits.h"
#include "IR/Text.h"
#include "IR/TtirBuilder.h"
#include "Verify/Roundings.h"

#include <cmath>

namespace triton_ext {
namespace {

/// The largest noise, in ulps of one. A rounding errs by at most half of one.
constexpr double kUlps = 4;
/// A loop that runs until floats converge may never end with noise in them, so
/// the noise stops after this many iterations.
constexpr int64_t kNoisyIterations = 256;

class Noise {
public:
  /// Gives each function its seed.
  explicit Noise(ModuleOp module);

  void addTo(const Roundings &roundings);

private:
  void addSeedTo(Operation *function);
  /// Replaces a `while` by one whose noise stops after some iterations.
  void limitIterationsOf(Operation *loop);
  Value seedAt(Operation *op) const;
  Value seedUnlessExact(Operation *op) const;
  void perturbResult(Operation *op, Value seed) const;
  void perturbTerms(Operation *sum, Value seed) const;
  void perturbTotalInMemory(Operation *atomic) const;

  IntegerType seedType;
  DenseMap<Region *, Value> seeds;
};

SmallVector<Operation *> findLoopsOnFloats(ModuleOp module) {
  ControlFlow flow(module);
  return llvm::filter_to_vector(opsInOrder(module), [&](Operation *op) {
    return kindOf(op) == OpKind::While &&
           llvm::any_of(
               dependenciesOf(op->getRegion(0).front().back().getOperand(0),
                              isComputation, &flow),
               holdsFloats);
  });
}

Noise::Noise(ModuleOp module)
    : seedType(IntegerType::get(module.getContext(), 64)) {
  SmallVector<Operation *> loops = findLoopsOnFloats(module);
  for (Operation &op : *module.getBody())
    if (kindOf(&op) == OpKind::Func && !op.getRegion(0).empty())
      addSeedTo(&op);
  for (Operation *loop : loops)
    limitIterationsOf(loop);
  for (Operation *op : opsInOrder(module))
    if (kindOf(op) == OpKind::Call)
      op->insertOperands(op->getNumOperands(), seedAt(op));
}

void Noise::addSeedTo(Operation *function) {
  Region &body = function->getRegion(0);
  seeds[&body] = body.addArgument(seedType, function->getLoc());
  refreshSignature(function);
  if (auto hints =
          dyn_cast_or_null<ArrayAttr>(attributeOf(function, "arg_attrs"))) {
    Builder builder(function);
    SmallVector<Attribute> more(hints.getValue());
    more.push_back(builder.getDictionaryAttr({}));
    replaceAttribute(function, "arg_attrs", builder.getArrayAttr(more));
  }
}

Value Noise::seedAt(Operation *op) const {
  for (Region *region = op->getParentRegion(); region;
       region = region->getParentRegion())
    if (Value seed = seeds.lookup(region))
      return seed;
  refuse(op, "is in no function");
}

/// Narrow floats are scaled in fp32.
Value widened(TtirBuilder &build, Value value) {
  return getElementTypeOrSelf(value).isF64()
             ? value
             : build.cast("arith.extf", value,
                          Float32Type::get(value.getContext()));
}

/// A relative error for floats like `key`, in the type that they are scaled in.
Value errorOf(TtirBuilder &build, Value key, Value seed) {
  Value wide = widened(build, key);
  Type real = getElementTypeOrSelf(wide);
  // This makes a negative zero positive, so that it gives no noise either.
  wide = build.add(wide, build.real(real, 0));
  int width = real.getIntOrFloatBitWidth();
  int digits = cast<FloatType>(getElementTypeOrSelf(key)).getFPMantissaWidth();
  Type bits = IntegerType::get(key.getContext(), width);
  Value hash = build.multiply(build.cast("tt.bitcast", wide, bits),
                              build.resize(seed, bits));
  return build.multiply(
      build.cast("arith.sitofp", hash, real),
      build.real(real, std::ldexp(kUlps, (1 - digits) + (1 - width))));
}

Value withError(TtirBuilder &build, Value value, Value error) {
  Value factor = build.add(error, build.real(error.getType(), 1));
  return build.cast("arith.truncf",
                    build.multiply(widened(build, value), factor),
                    value.getType());
}

Value perturbed(TtirBuilder &build, Value value, Value seed) {
  return withError(build, value, errorOf(build, value, seed));
}

/// A few ulps of a 16-bit float are percents. One is enough to stand for the
/// rounding of a product, if it is never less, so only its sign is random.
Value perturbedProduct(TtirBuilder &build, Value value, Value seed) {
  auto real = cast<FloatType>(getElementTypeOrSelf(value));
  if (real.getWidth() > 16)
    return perturbed(build, value, seed);
  // Triton has no arithmetic on 8-bit floats, but assembly may take them.
  if (real.getWidth() < 16)
    return value;
  Value sign =
      build.apply("arith.minsi", {seed, build.integer(seed.getType(), 1)});
  sign = build.apply("arith.maxsi", {sign, build.integer(seed.getType(), -1)});
  Type wide = Float32Type::get(value.getContext());
  double ulp = std::ldexp(1, 1 - int(real.getFPMantissaWidth()));
  return withError(build, value,
                   build.multiply(build.cast("arith.sitofp", sign, wide),
                                  build.real(wide, ulp)));
}

/// Sums of small whole numbers are exact in any order. They are often counts,
/// which become integers or addresses.
Value Noise::seedUnlessExact(Operation *op) const {
  if (!isFloatSum(op))
    return seedAt(op);
  TtirBuilder build(op, op->getLoc());
  auto real = cast<FloatType>(getElementTypeOrSelf(op->getResult(0)));
  Value limit = build.real(real, std::ldexp(1, real.getFPMantissaWidth() - 4));
  Value isExact;
  for (Value term : op->getOperands()) {
    Value size = build.apply("math.absf", term);
    // Triton has no floor of a narrow float.
    Value whole = build.apply(
        "math.floor",
        widened(build, build.apply("arith.minnumf", {size, limit})));
    isExact = build.both(isExact, build.compare(FloatComparison::OrderedEq,
                                                whole, widened(build, size)));
  }
  return build.select(isExact, build.integer(seedType, 0), seedAt(op));
}

void Noise::perturbResult(Operation *op, Value seed) const {
  Value result = op->getResult(0);
  auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  TtirBuilder build(op->getNextNode(), op->getLoc());
  Value noisy = perturbed(build, result, seed);
  for (OpOperand *use : uses)
    use->set(noisy);
}

/// Terms that cancel at once in stock's order may pile up in another, so the
/// noise goes on the terms. Each is keyed by the other. So adding zero stays
/// exact, and adding one number many times drifts one way, as it does in fact.
void Noise::perturbTerms(Operation *sum, Value seed) const {
  TtirBuilder build(sum, sum->getLoc());
  Value a = sum->getOperand(0), b = sum->getOperand(1);
  sum->setOperands({withError(build, a, errorOf(build, b, seed)),
                    withError(build, b, errorOf(build, a, seed))});
}

/// The error of an atomic addition goes by the total so far, which it returns.
void Noise::perturbTotalInMemory(Operation *atomic) const {
  TtirBuilder build(atomic->getNextNode(), atomic->getLoc());
  Value total = atomic->getResult(0);
  Value error = build.multiply(widened(build, total),
                               errorOf(build, total, seedAt(atomic)));
  SmallVector<Value> operands(atomic->getOperands());
  operands[1] = build.cast("arith.truncf", error, total.getType());
  build.copy(atomic, operands, shapeOf(total));
}

void Noise::addTo(const Roundings &roundings) {
  // Each use has noise of its own, since one may fuse where another does not.
  uint64_t salt = 1;
  for (OpOperand *use : roundings.fusable) {
    Operation *op = use->getOwner();
    if (roundings.reordered.contains(op) && isNamed(op, {"arith.addf"}))
      continue;
    TtirBuilder build(op, op->getLoc());
    salt *= 0x9e3779b97f4a7c15;
    use->set(perturbedProduct(
        build, use->get(),
        build.multiply(seedAt(op), build.integer(seedType, int64_t(salt)))));
    // A product in fp16 is often subnormal, and so too coarse to take noise.
    if (isFloatSum(op) && getElementTypeOrSelf(use->get()).isF16())
      perturbResult(op, seedAt(op));
  }
  for (Operation *op : roundings.reordered)
    if (isNamed(op, {"arith.addf"}))
      perturbTerms(op, seedUnlessExact(op));
    else
      perturbResult(op, seedUnlessExact(op));
  for (Operation *op : roundings.additionsToMemory) {
    TtirBuilder build(op, op->getLoc());
    op->setOperand(1, perturbed(build, op->getOperand(1), seedAt(op)));
    if (isAtomic(op))
      perturbTotalInMemory(op);
  }
}

void Noise::limitIterationsOf(Operation *loop) {
  Region &test = loop->getRegion(0), &body = loop->getRegion(1);
  auto append = [](Operation *op, Value value) {
    op->insertOperands(op->getNumOperands(), value);
  };
  TtirBuilder outside(loop, loop->getLoc());
  Value zero = outside.integer(seedType, 0), one = outside.integer(seedType, 1),
        limit = outside.integer(seedType, kNoisyIterations);
  append(loop, zero);
  for (Region *region : {&test, &body}) {
    Value count = region->addArgument(seedType, loop->getLoc());
    TtirBuilder build(&region->front().front(), loop->getLoc());
    seeds[region] = build.select(build.compare(Comparison::Lt, count, limit),
                                 seedAt(loop), zero);
    append(&region->front().back(),
           region == &body ? build.add(count, one) : count);
  }
  OperationState state(loop->getLoc(), loop->getName(), loop->getOperands(),
                       body.getArgumentTypes(), loop->getAttrs());
  state.addRegion();
  state.addRegion();
  Operation *counted = OpBuilder(loop).create(state);
  for (auto [to, from] : llvm::zip(counted->getRegions(), loop->getRegions())) {
    seeds[&to] = seeds.lookup(&from);
    seeds.erase(&from);
    to.takeBody(from);
  }
  loop->replaceAllUsesWith(counted->getResults().drop_back());
  loop->erase();
}

struct WriteNoisyKernelPass : ModulePass<WriteNoisyKernelPass> {
  Option<bool> unfused{*this, "unfused",
                       llvm::cl::desc("No product is fused with a sum")};

  void transform(ModuleOp module) {
    OwningOpRef<ModuleOp> copy = module.clone();
    // An assertion that noise trips would end the program's use of its GPU.
    for (Operation *op : opsInOrder(*copy))
      if (isNamed(op, {"tt.assert", "tt.print"}))
        op->erase();
    Noise noise(*copy);
    Roundings roundings = findRoundings(*copy, !unfused);
    noise.addTo(roundings);
    bool isExact = roundings.reordered.empty() && roundings.fusable.empty() &&
                   roundings.additionsToMemory.empty();
    findings() = isExact ? "" : printModule(*copy);
  }
};

} // namespace

std::unique_ptr<NamedPass> createWriteNoisyKernelPass() {
  return std::make_unique<WriteNoisyKernelPass>();
}

} // namespace triton_ext
