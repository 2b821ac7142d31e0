#include "Analysis/Addresses.h"

#include "llvm/Support/xxhash.h"

namespace triton_ext {

static uint64_t mix(uint64_t a, uint64_t b) {
  uint64_t words[] = {a, b};
  return llvm::xxh3_64bits(
      ArrayRef(reinterpret_cast<const uint8_t *>(words), sizeof words));
}

/// Stands in for a size, a stride or a loaded index: aligned, and larger than a
/// tile, so that it masks no part of a tile and puts different rows far apart.
static uint64_t typical(uint64_t seed) {
  return Addresses::kMinGuess + ((seed & 0xfff) << 8);
}

/// The probe of a broadcast's or transpose's operand that gives its `probe`.
static unsigned sourceProbe(Operation *op, unsigned probe) {
  if (!probe)
    return 0;
  ArrayRef<int64_t> from = shapeOf(op->getOperand(0));
  ArrayRef<int64_t> to = shapeOf(op->getResult(0));
  Basis index = Basis(1) << (probe - 1);
  unsigned dim = dimOf(to, index), coordinate = index / strideOf(to, dim);
  if (kindOf(op) == OpKind::Trans)
    dim = transposeOrderOf(op)[dim];
  return from[dim] == 1 ? 0
                        : 1 + llvm::Log2_32(coordinate * strideOf(from, dim));
}

Addresses::Addresses(ModuleOp module, const ControlFlow &flow,
                     Iteration iteration)
    : flow(flow), iteration(iteration) {
  SmallVector<Value> pointers;
  auto visit = [&](Value value, Operation *op) {
    Samples sampled = sample(value, op);
    samples[value] = std::move(sampled);
    if (holdsPointers(value.getType()))
      pointers.push_back(value);
  };
  module.walk([&](Operation *op, const WalkStage &stage) {
    if (!stage.isAfterAllRegions()) {
      for (Block &block : op->getRegion(stage.getNextRegion()))
        for (BlockArgument argument : block.getArguments())
          visit(argument, nullptr);
      return;
    }
    for (Value result : op->getResults())
      visit(result, op);
  });
  traceBases(pointers);
}

uint64_t Addresses::sampleAt(Value value, unsigned probe) const {
  auto known = samples.find(value);
  if (known == samples.end())
    return 0;
  return known->second[isTensor(value) ? probe : 0];
}

bool Addresses::isUniform(Value value) const {
  auto known = samples.find(value);
  return known == samples.end() || llvm::all_equal(known->second);
}

uint64_t Addresses::evaluate(Operation *op, unsigned probe,
                             uint64_t seed) const {
  auto operand = [&](unsigned i) { return sampleAt(op->getOperand(i), probe); };
  Arithmetic arithmetic = arithmeticOf(op);
  if (arithmetic == Arithmetic::Other) {
    // With no operands it is a program id, or the grid's size.
    if (!op->getNumOperands())
      return 2 + mix(seed, axisOf(op)) % 61;
    for (unsigned i = 0; i < op->getNumOperands(); ++i)
      seed = mix(seed, operand(i));
    return typical(seed);
  }
  uint64_t a = operand(0);
  if (arithmetic == Arithmetic::Cast)
    return a;
  uint64_t b = operand(1);
  switch (arithmetic) {
  case Arithmetic::Add:
    return a + b;
  case Arithmetic::AddPointer:
    return a + b * pointeeBytes(op->getResult(0).getType());
  case Arithmetic::Sub:
    return a - b;
  case Arithmetic::Mul:
    return a * b;
  case Arithmetic::Div:
    // The quotient of two sizes is a size too.
    if (!isTensor(op->getResult(0)) && std::min(a, b) >= kMinGuess)
      return typical(mix(a, b));
    return int64_t(b) > 0 ? int64_t(a) / int64_t(b) : a;
  case Arithmetic::Rem:
    return int64_t(b) > 0 ? int64_t(a) % int64_t(b) : a;
  case Arithmetic::And:
    return a & b;
  case Arithmetic::Or:
    return a | b;
  case Arithmetic::Xor:
    return a ^ b;
  case Arithmetic::ShiftLeft:
    return a << (b & 63);
  case Arithmetic::ShiftRight:
    return a >> (b & 63);
  // Assume that the uniform side is a bound that is seldom hit.
  case Arithmetic::Min:
  case Arithmetic::Max:
    if (isUniform(op->getOperand(0)) != isUniform(op->getOperand(1)))
      return isUniform(op->getOperand(0)) ? b : a;
    return a + b;
  case Arithmetic::Compare:
    return holds<int64_t>(comparisonOf(op), a, b);
  default:
    return a & 1 ? b : operand(2);
  }
}

Addresses::Samples Addresses::sample(Value value, Operation *op) const {
  Samples result(1 + indexBits(shapeOf(value)));
  auto fill = [&](auto at) {
    for (unsigned probe = 0; probe < result.size(); ++probe)
      result[probe] = at(probe);
    return result;
  };
  auto copy = [&](Value source) {
    return fill([&](unsigned probe) { return sampleAt(source, probe); });
  };
  if (const Merge *merge = flow.mergeOf(value))
    return copy(merge->sources.front()->get());

  uint64_t seed;
  if (!op) {
    if (ForOp loop = ForOp::owning(value))
      return {
          sampleAt(loop.getLowerBound(), 0) +
          (iteration == Iteration::First ? 0 : sampleAt(loop.getStep(), 0))};
    if (holdsPointers(value.getType()) && !isTensor(value))
      return result;
    seed = cast<BlockArgument>(value).getArgNumber();
  } else {
    seed = llvm::xxh3_64bits(op->getName().getStringRef()) +
           cast<OpResult>(value).getResultNumber();
    switch (kindOf(op)) {
    case OpKind::Constant:
      return Samples(result.size(), constantOf(value).value_or(0));
    case OpKind::MakeRange:
      return fill([&](unsigned probe) {
        return rangeStartOf(op) + (uint64_t(1) << probe) / 2;
      });
    case OpKind::Splat:
    case OpKind::Convert:
    case OpKind::ExpandDims:
    case OpKind::Reshape:
      return copy(op->getOperand(0));
    case OpKind::Broadcast:
    case OpKind::Trans:
      return fill([&](unsigned probe) {
        return sampleAt(op->getOperand(0), sourceProbe(op, probe));
      });
    case OpKind::Elementwise:
    case OpKind::Load:
      return fill([&](unsigned probe) { return evaluate(op, probe, seed); });
    default:
      for (Value operand : op->getOperands())
        seed = mix(seed, sampleAt(operand, 0));
    }
  }
  return fill([&](unsigned probe) { return typical(mix(seed, probe)); });
}

uint64_t Addresses::stride(Value pointer, unsigned bit) const {
  const Samples &at = offsets(pointer);
  return std::min(at[bit + 1] - at[0], at[0] - at[bit + 1]);
}

void Addresses::traceBases(ArrayRef<Value> pointers) {
  auto isArgument = [&](Value value) {
    return isa<BlockArgument>(value) && !flow.mergeOf(value);
  };
  unsigned count = llvm::count_if(pointers, isArgument) + 1, next = 0;
  for (Value pointer : pointers) {
    llvm::SmallBitVector &bases = origins[pointer];
    bases.resize(count);
    if (isArgument(pointer))
      bases.set(next++);
  }

  for (bool changed = true; std::exchange(changed, false);)
    for (Value pointer : pointers) {
      if (isArgument(pointer))
        continue;
      SmallVector<Value> sources;
      if (const Merge *merge = flow.mergeOf(pointer))
        sources = merge->sourceValues();
      else if (isComputation(pointer.getDefiningOp()))
        sources = pointer.getDefiningOp()->getOperands();
      llvm::erase_if(sources,
                     [&](Value source) { return !origins.contains(source); });

      llvm::SmallBitVector &bases = origins[pointer];
      unsigned known = bases.count();
      if (sources.empty())
        bases.set();
      for (Value source : sources)
        bases |= origins[source];
      changed |= bases.count() != known;
    }
}

} // namespace triton_ext
