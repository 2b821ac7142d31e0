// The interpreter's shared memory, which only asynchronous copies fill.
#pragma once

#include "Check/Elements.h"

#include <deque>
#include <map>

namespace triton_ext {

class Copies {
public:
  /// Gives the address of a new buffer. Its slots follow it.
  Cell allocate() { return ++buffers << 32; }

  /// The slot holds garbage from now until a wait for the copy's group.
  void start(Cell slot, Elements tile) {
    arrived.erase(slot);
    groups.back().emplace_back(slot, std::move(tile));
  }
  void commit() { groups.emplace_back(); }
  void wait(size_t pendingGroups) {
    for (; groups.size() > pendingGroups + 1; groups.pop_front())
      for (auto &[slot, tile] : groups.front())
        arrived[slot] = std::move(tile);
  }
  Elements read(Cell slot) const {
    auto found = arrived.find(slot);
    return found == arrived.end() ? Elements::splat(-1) : found->second;
  }

private:
  Cell buffers = 0;
  std::map<Cell, Elements> arrived;
  /// The last one is still open.
  std::deque<SmallVector<std::pair<Cell, Elements>>> groups{1};
};

} // namespace triton_ext
