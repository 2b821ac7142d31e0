#include "Order/Hazards.h"

namespace triton_ext {

Hazards::Hazards(std::vector<Step> &steps, Rule rule)
    : steps(steps), rule(rule) {
  using FamilyKey = std::tuple<std::array<bool, 5>, uint64_t, uint64_t,
                               const Layout *, const Layout *>;
  std::map<FamilyKey, unsigned> familyNumbers;
  std::map<std::array<uint64_t, 5>, unsigned> groupNumbers;
  for (auto [index, step] : llvm::enumerate(steps)) {
    if (!step.accesses)
      continue;
    auto [family, isNewFamily] =
        familyNumbers.try_emplace({{step.writes, step.scalar, step.matched,
                                    step.prefetches, step.feedsAllWarps},
                                   step.mark.bases,
                                   step.mark.accumulates ? step.mark.id : 0,
                                   step.layout,
                                   step.stockLayout},
                                  families.size());
    if (isNewFamily)
      families.push_back({unsigned(index), {}, {}});
    auto [group, isNewGroup] = groupNumbers.try_emplace(
        {family->second, step.mark.offsets, step.mark.form, step.mark.distinct,
         step.mark.distinctInLoops},
        groups.size());
    if (isNewGroup) {
      groups.push_back({{}, family->second});
      if (step.mark.offsets)
        groupsByOffsets[step.mark.offsets].push_back(group->second);
    }
    groups[group->second].members.push_back(index);
    groupOfStep[index] = group->second;
  }

  for (Family &family : families)
    family.groups.resize(2 * groups.size());
  for (auto [number, group] : llvm::enumerate(groups))
    families[group.family].groups.set(2 * number, 2 * number + 2);
  for (Family &later : families)
    for (bool barrierRequired : {false, true}) {
      later.partners[barrierRequired].resize(2 * groups.size());
      for (const Family &earlier : families)
        if (rule(steps[earlier.example], steps[later.example], {},
                 barrierRequired))
          later.partners[barrierRequired] |= earlier.groups;
    }
}

BitVector Hazards::partnersOf(unsigned index, const State &state) {
  const Step &step = steps[index];
  const Family &family = families[groups[groupOfStep.at(index)].family];
  BitVector found = state.unfenced, barrierRequired = state.barrierRequired;
  found &= family.partners[false];
  barrierRequired &= family.partners[true];
  found |= barrierRequired;

  auto related = groupsByOffsets.find(step.mark.offsets);
  if (related == groupsByOffsets.end())
    return found;
  for (unsigned group : related->second)
    for (bool moved : {false, true}) {
      unsigned bit = 2 * group + moved;
      if (!state.unfenced[bit])
        continue;
      const Step &earlier = steps[groups[group].members.front()];
      found[bit] = rule(earlier, step,
                        {true, earlier.mark.form == step.mark.form, moved},
                        state.barrierRequired[bit]);
    }
  return found;
}

Hazards::State Hazards::entering(unsigned index,
                                 const DenseMap<unsigned, State> &exits) const {
  BitVector none(2 * groups.size());
  State state{none, none, none};
  for (unsigned source : steps[index].from) {
    auto exit = exits.find(source);
    if (exit == exits.end())
      continue;
    for (auto set :
         {&State::unfenced, &State::unsynced, &State::barrierRequired}) {
      if (source < index) {
        state.*set |= exit->second.*set;
        continue;
      }
      for (unsigned bit : (exit->second.*set).set_bits())
        (state.*set)
            .set(bit | (steps[membersOf(bit).front()].mark.depth >=
                        steps[index].loopDepth));
    }
  }
  return state;
}

void Hazards::run(Visitor visit) {
  // Keep only the states that flow to a step other than the next one.
  BitVector isSource(steps.size()), closesLoop(steps.size());
  for (auto [index, step] : llvm::enumerate(steps))
    for (unsigned source : step.from)
      (source < index ? isSource : closesLoop).set(source);
  isSource |= closesLoop;

  DenseMap<unsigned, State> exits;
  for (bool changed = true; std::exchange(changed, false);) {
    State state = entering(0, exits);
    for (unsigned index = 0; index < steps.size(); ++index) {
      if (!steps[index].from.empty())
        state = entering(index, exits);
      auto cross = [&](const Step &step) {
        if (step.barrierRequired)
          state.barrierRequired |= state.unsynced;
        if (step.fence == Fence::Full)
          state.unfenced.reset();
        if (isCertain(step.fence)) {
          state.unsynced.reset();
          state.barrierRequired.reset();
        }
      };
      cross(steps[index]);
      if (steps[index].accesses) {
        BitVector partners = partnersOf(index, state);
        if (std::optional<unsigned> barrier =
                partners.any() ? visit(index, partners) : std::nullopt) {
          // Drop the loop's old states, which would otherwise circulate for
          // ever.
          for (unsigned inner = *barrier; inner < steps[*barrier].last; ++inner)
            exits.erase(inner);
          cross(steps[index = *barrier]);
        }
      }
      if (steps[index].accesses) {
        state.unfenced.set(2 * groupOfStep.at(index));
        state.unsynced.set(2 * groupOfStep.at(index));
      }
      if (isSource[index]) {
        State &exit = exits[index];
        changed |= closesLoop[index] && exit != state;
        exit = state;
      }
    }
  }
}

} // namespace triton_ext
