#include "Widening/StridedGroups.h"

#include "Target/GlobalMemory.h"
#include "Widening/Eligibility.h"

#include <set>

namespace triton_ext {
namespace {

/// A thread holds a whole record before it is split.
constexpr size_t kMaxMembers = 16;

/// Accesses whose addresses differ by constants, less than two of their
/// elements do. So none of them aliases another.
struct Family {
  bool isLike(const Family &other) const {
    AccessOp a = members.begin()->second, b = other.members.begin()->second;
    return a->getName() == b->getName() &&
           a.getPtr().getType() == b.getPtr().getType() &&
           attributeOf(a, "cache") == attributeOf(b, "cache") &&
           address == other.address && mask == other.mask;
  }

  /// Without its constant.
  AffineForm address, mask;
  /// By that constant.
  std::map<int64_t, AccessOp> members;
};

class Finder {
public:
  Finder(ModuleOp module, AffineForms &forms, bool disjoint)
      : forms(forms), aliases(module, disjoint) {}

  void search(Block &block) {
    std::vector<Family> open;
    for (Operation &op : block) {
      if (isComputation(&op))
        continue;
      std::optional<Family> own = familyOf(&op);
      std::erase_if(open, [&](Family &family) {
        if (own && family.isLike(*own) && hasRoom(family, *own)) {
          family.members.merge(std::exchange(own, {})->members);
          return false;
        }
        if (aliases.commute(family.members.begin()->second, &op))
          return false;
        divide(family);
        return true;
      });
      if (own)
        open.push_back(*own);
    }
    for (const Family &family : open)
      divide(family);
  }

  std::vector<StridedGroup> groups;

private:
  std::optional<Family> familyOf(Operation *op) {
    if (!mayWiden(op))
      return std::nullopt;
    auto access = cast<AccessOp>(op);
    AffineForm address = forms.of(access.getPtr());
    int64_t offset = std::exchange(address.constant, 0);
    if (forms.spacingOf(address) <= unitOf(access.getPtr()))
      return std::nullopt;
    return Family{address,
                  access.getMask() ? forms.of(access.getMask())
                                   : AffineForm{.constant = -1},
                  {{offset, access}}};
  }

  bool hasRoom(const Family &family, const Family &newcomer) const {
    uint64_t offset = newcomer.members.begin()->first,
             spacing = forms.spacingOf(family.address);
    return llvm::all_of(
        llvm::make_first_range(family.members),
        [&](int64_t taken) { return (offset - taken) % spacing; });
  }

  /// Whether each range of `bytes` from `offset` on is made of whole vectors.
  bool isAligned(AffineForm address, int64_t offset, int64_t bytes) const {
    address.constant = offset;
    return forms.divisorOf(address) >= std::min(bytes, kVectorBytes);
  }

  void divide(const Family &family) {
    for (auto next = family.members.begin(); next != family.members.end();) {
      int64_t offset = next->first;
      AccessOp first = next->second;
      int64_t element = unitOf(first.getPtr());
      StridedGroup group;
      for (auto each = next;
           each != family.members.end() && group.members.size() < kMaxMembers &&
           uint64_t(each->first) - offset == element * group.members.size();
           ++each)
        group.members.push_back(each->second);
      int64_t count = llvm::bit_floor(group.members.size());
      while (count > 1 && !isAligned(family.address, offset, count * element))
        count /= 2;
      std::advance(next, count);
      if (count == 1 || aliases.mayPassStores(first))
        continue;
      group.members.truncate(count);
      group.mayCollide = llvm::any_of(group.members, [](AccessOp member) {
        return pinOf(member) == Pin::Collision;
      });
      findRun(group, family, offset);
      groups.push_back(std::move(group));
    }
  }

  /// Doubles the run while the next bit of the index only moves the address
  /// past it.
  void findRun(StridedGroup &group, const Family &family, int64_t offset) {
    Value pointer = group.members.front().getPtr();
    ArrayRef<int64_t> shape = shapeOf(pointer);
    Basis taken =
        forms.nonlinearBitsOf(family.address) | forms.bitsOf(family.mask);
    for (group.dim = 0; group.dim < shape.size(); ++group.dim) {
      AffineForm start = family.address;
      for (int64_t bytes = group.members.size() * unitOf(pointer);
           bytes < kVectorBytes && group.run < shape[group.dim]; bytes *= 2) {
        Basis bit = group.run * strideOf(shape, group.dim);
        if (taken & bit || start.factorOf(llvm::Log2_32(bit)) != bytes)
          break;
        start.factors.erase(llvm::Log2_32(bit));
        if (!isAligned(start, offset, 2 * bytes))
          break;
        group.run *= 2;
      }
      if (group.run > 1)
        return;
    }
  }

  AffineForms &forms;
  Aliases aliases;
};

} // namespace

std::vector<StridedGroup> findStridedGroups(ModuleOp module, AffineForms &forms,
                                            bool disjoint) {
  Finder finder(module, forms, disjoint);
  module.walk([&](Block *block) { finder.search(*block); });
  return std::move(finder.groups);
}

bool mayHaveStridedGroups(ModuleOp module) {
  std::set<std::tuple<Block *, OpKind, uint64_t>> seen;
  return llvm::any_of(opsOfType<AccessOp>(module), [&](AccessOp op) {
    return mayWiden(op) &&
           !seen.emplace(op->getBlock(), kindOf(op), readMark(op)->bases)
                .second;
  });
}

} // namespace triton_ext
