#include "Fetch/FetchingLoop.h"

#include "Analysis/Frequencies.h"
#include "IR/Edits.h"
#include "mlir/AsmParser/AsmParser.h"

namespace triton_ext {
namespace {

using Values = TtirBuilder::Values;

bool isZero(Value value) {
  auto real = dyn_cast_or_null<FloatAttr>(constantAttrOf(value));
  return real ? real.getValue().isPosZero() : constantOf(value) == 0;
}

/// The new loop counts from zero in 32 bits, which saves registers.
struct Counting {
  Counting(TtirBuilder &builder, ForOp loop) : builder(builder), loop(loop) {
    auto first = constantOf(loop.getLowerBound()),
         last = constantOf(loop.getUpperBound());
    end = first && last ? number(*last - *first)
                        : narrow(builder.subtract(loop.getUpperBound(),
                                                  loop.getLowerBound()));
    step = narrow(loop.getStep());
  }

  Value number(int64_t value) const {
    return builder.integer(IntegerType::get(loop->getContext(), 32), value);
  }
  Value narrow(Value value) const {
    return constantOf(value)
               ? number(*constantOf(value))
               : builder.resize(value,
                                IntegerType::get(loop->getContext(), 32));
  }
  Value after(Value counter, Value steps) const {
    return builder.add(counter, builder.multiply(steps, step));
  }
  /// The old loop's induction variable.
  Value original(Value counter) const {
    Value lower = loop.getLowerBound();
    return builder.add(lower,
                       builder.cast("arith.extui", counter, lower.getType()));
  }

  TtirBuilder &builder;
  ForOp loop;
  Value end, step;
};

/// Computes the addresses of some loads for another iteration than the body's.
/// Its state is its own copy of the carried values that they depend on.
class Cursor {
public:
  using Fetch = function_ref<void(unsigned, const IRMapping &, Value mask)>;

  Cursor(const Counting &counting, ArrayRef<LoopAccess> loads)
      : counting(counting), builder(counting.builder), loop(counting.loop),
        loads(loads), slice(*addressSliceOf(loop, loads)) {}

  Values initialState() const {
    return llvm::map_to_vector<4>(slice.carried, [](BlockArgument carried) {
      return sourcesOf(carried)[0]->get();
    });
  }

  /// Calls `fetch` for each load in the iteration of `counter`. Returns the
  /// next state.
  Values advance(Value counter, ValueRange state, Fetch fetch) {
    Value runs = builder.compare(Comparison::Lt, counter, counting.end);
    IRMapping ahead;
    ahead.map(loop.getInductionVar(), counting.original(counter));
    ahead.map(slice.carried, state);
    for (Operation *op : slice.ops)
      builder.clone(*op, ahead);
    for (auto [index, load] : llvm::enumerate(loads)) {
      Value mask = runs;
      if (auto type = dyn_cast<RankedTensorType>(load.address.getType()))
        mask =
            builder.createValue("tt.splat", runs, type.clone(runs.getType()));
      if (load.mask)
        mask = builder.both(ahead.lookupOrDefault(load.mask), mask);
      fetch(index, ahead, mask);
    }
    return llvm::map_to_vector<4>(slice.carried, [&](BlockArgument carried) {
      return ahead.lookupOrDefault(sourcesOf(carried)[1]->get());
    });
  }

private:
  const Counting &counting;
  TtirBuilder &builder;
  ForOp loop;
  ArrayRef<LoopAccess> loads;
  AddressSlice slice;
};

class Writer {
public:
  Writer(TtirBuilder &builder, const Barriers &barriers, ForOp loop,
         const FetchPlan &plan, IRMapping &copies)
      : builder(builder), barriers(barriers), loop(loop), plan(plan),
        copies(copies), counting(builder, loop),
        near(counting, plan.inRegisters), far(counting, plan.inRings) {}

  Values write(Layouts &layouts) {
    // A barrier of the loop may be what orders its loads after earlier writes.
    barrier();
    for (auto [load, vector] : llvm::zip(plan.inRings, plan.vectors))
      rings.emplace_back(builder, layouts, load, vector, plan.depth);
    State first{Values(loop->getOperands().drop_front(3)), near.initialState()};
    fetchToRegisters(number(0), first);
    if (!rings.empty())
      startRings(first);

    Operation *fetching =
        builder.loop(number(0), counting.end, counting.step, first.flatten(),
                     [&](Value counter, ValueRange carried) {
                       return iterate(counter, first.like(carried)).flatten();
                     });
    Frequencies frequencies;
    expectTripCount(fetching, frequencies.of(loop.getBody()) /
                                  frequencies.of(loop->getBlock()));
    for (Operation *fetch : fetches)
      fetch->setAttr(fetching->isAncestor(fetch) ? kFetchAttribute
                                                 : kPrologueAttribute,
                     UnitAttr::get(fetch->getContext()));
    if (!rings.empty()) {
      // Copies that are masked off still write their zeros.
      Ring::wait(builder, 0);
      barrier();
      llvm::for_each(rings, std::mem_fn(&Ring::free));
    }
    return first.like(fetching->getResults()).own;
  }

private:
  /// What the new loop carries.
  struct State {
    Values own, near, fetched = {}, addresses = {}, far = {}, slot = {};

    Values flatten() const {
      return llvm::to_vector<4>(
          llvm::concat<const Value>(own, near, fetched, addresses, far, slot));
    }
    State like(ValueRange values) const {
      State state = *this;
      llvm::copy(values,
                 llvm::concat<Value>(state.own, state.near, state.fetched,
                                     state.addresses, state.far, state.slot)
                     .begin());
      return state;
    }
  };

  Value number(int64_t value) { return counting.number(value); }

  void barrier() {
    Operation *next = number(0).getDefiningOp();
    createBarrierBefore(next);
    next->erase();
  }

  /// Whether a fetch to registers gives masked elements their value itself.
  bool fetchesOther(const LoopAccess &load) const {
    return load.other && !isInside(loop, load.other);
  }

  void fetchToRegisters(Value counter, State &state) {
    state.fetched.clear();
    Values before = std::exchange(state.addresses, {});
    state.near = near.advance(
        counter, state.near,
        [&](unsigned index, const IRMapping &ahead, Value mask) {
          const LoopAccess &load = plan.inRegisters[index];
          IRMapping operands = ahead;
          Operation *fetch = builder.clone(*load.op, operands);
          if (!plan.masksBranch || load.base) {
            setMask(fetch, mask, fetchesOther(load) ? load.other : Value());
          } else {
            // Past the end, it reads the last iteration's element again.
            if (!before.empty())
              fetch->setOperand(0, TtirBuilder(fetch, fetch->getLoc())
                                       .select(mask, fetch->getOperand(0),
                                               before[state.addresses.size()]));
            state.addresses.push_back(fetch->getOperand(0));
          }
          fetches.push_back(fetch);
          state.fetched.push_back(fetch->getResult(0));
        });
  }

  Values fillRings(Value counter, ValueRange state, Value slot) {
    return far.advance(
        counter, state,
        [&](unsigned index, const IRMapping &ahead, Value mask) {
          fetches.push_back(rings[index].fill(
              slot, ahead.lookupOrDefault(plan.inRings[index].address), mask));
        });
  }

  void startRings(State &state) {
    state.slot = {number(0)};
    Operation *prologue =
        builder.loop(number(0), number(plan.depth), number(1),
                     far.initialState(), [&](Value slot, ValueRange carried) {
                       return fillRings(builder.multiply(slot, counting.step),
                                        carried, slot);
                     });
    // It runs once, so unrolling it would only take longer to compile.
    prologue->setAttr(
        "llvm.loop_annotation",
        parseAttribute("#llvm.loop_annotation<unroll = <disable = true>>",
                       loop->getContext()));
    state.far = prologue->getResults();
  }

  void refillRings(Value counter, State &state) {
    Value slot = state.slot.front(), next = builder.add(slot, number(1));
    state.far =
        fillRings(counting.after(counter, number(plan.depth)), state.far, slot);
    state.slot = {builder.select(
        builder.compare(Comparison::Lt, next, number(plan.depth)), next,
        number(0))};
  }

  /// Puts `fetched`, whose masked elements are zero unless `hasOther`, in the
  /// place of the load's result.
  void replace(const LoopAccess &load, Value fetched, bool hasOther) {
    if (load.other && !hasOther && !isZero(load.other))
      fetched = builder.select(copies.lookupOrDefault(load.mask), fetched,
                               copies.lookupOrDefault(load.other));
    if (Operation *op = fetched.getDefiningOp())
      op->setDiscardableAttrs(load.op->getDiscardableAttrDictionary());
    copies.map(load.op->getResult(0), fetched);
  }

  State iterate(Value counter, State state) {
    copies.map(loop.getInductionVar(), counting.original(counter));
    copies.map(loop.getRegionIterArgs(), state.own);
    Values fetched = state.fetched;
    fetchToRegisters(counting.after(counter, number(1)), state);

    // The loads are listed in the order of the body.
    size_t fromRegisters = 0, fromRings = 0;
    // Whether a barrier shows that every thread has read its slot.
    bool isSlotFree = false;
    for (Operation &op : llvm::drop_end(*loop.getBody())) {
      auto comes = [&](ArrayRef<LoopAccess> loads, size_t index) {
        return index < loads.size() && loads[index].op == &op;
      };
      if (comes(plan.inRegisters, fromRegisters)) {
        const LoopAccess &load = plan.inRegisters[fromRegisters];
        replace(load, fetched[fromRegisters++], fetchesOther(load));
      } else if (comes(plan.inRings, fromRings)) {
        if (!fromRings) {
          Ring::wait(builder, (plan.depth - 1) * rings.size());
          barrier();
        }
        replace(plan.inRings[fromRings],
                rings[fromRings].read(state.slot.front()), /*hasOther=*/false);
        ++fromRings;
      } else {
        builder.clone(op, copies);
      }
      isSlotFree |=
          fromRings == rings.size() && isCertain(barriers.before(&op));
    }
    // The assembler moves no access of shared memory past a copy, so these come
    // last.
    if (!rings.empty()) {
      if (!isSlotFree)
        barrier();
      refillRings(counter, state);
    }
    state.own = llvm::map_to_vector<4>(
        loop.getBody()->back().getOperands(),
        [&](Value value) { return copies.lookupOrDefault(value); });
    return state;
  }

  TtirBuilder &builder;
  const Barriers &barriers;
  ForOp loop;
  const FetchPlan &plan;
  IRMapping &copies;
  Counting counting;
  Cursor near, far;
  std::vector<Ring> rings;
  SmallVector<Operation *> fetches;
};

} // namespace

Values writeFetchingLoop(TtirBuilder &builder, Layouts &layouts,
                         const Barriers &barriers, ForOp loop,
                         const FetchPlan &plan, IRMapping &copies) {
  return Writer(builder, barriers, loop, plan, copies).write(layouts);
}

} // namespace triton_ext
