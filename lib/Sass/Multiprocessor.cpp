#include "Sass/Multiprocessor.h"

#include <algorithm>
#include <vector>

namespace triton_ext::sass {
namespace {

constexpr int kSchedulers = 4, kScoreboards = 6, kGroups = 64;
/// In cycles.
constexpr double kBlockGap = 20, kBlockStart = 100, kBarrierLatency = 25,
                 kOperandRead = 10;
/// How far a unit may be booked ahead: in cycles, and for DRAM in bytes.
constexpr double kLoadStoreQueue = 32, kSpecialQueue = 16, kDramQueue = 65536;

struct Warp {
  bool isRunning = false;
  double ready = 0, lastLoad = 0;
  size_t next = 0;
  int groups = 0;
  double scoreboard[kScoreboards] = {}, groupDone[kGroups] = {};
};

struct Block {
  int unfinished = 0, atBarrier = 0;
};

void delay(double &time, double until) { time = std::max(time, until); }

class Multiprocessor {
public:
  Multiprocessor(std::span<const Step> steps, const Share &share)
      : steps(steps), share(share), warps(share.blockWarps * share.resident),
        blocks(share.resident) {}

  double run() {
    int count = warps.size(), started = 0, current[kSchedulers] = {0, 1, 2, 3};
    for (double nextStart = 0; blocksDone < share.blocks; ++now) {
      if (started < share.blocks && nextStart <= now && startBlock()) {
        ++started;
        nextStart = now + kBlockGap;
      }
      // A scheduler stays with a warp while it can issue, and then takes the
      // next that can.
      for (int scheduler = 0; scheduler < std::min(kSchedulers, count);
           ++scheduler) {
        int id = current[scheduler];
        do {
          if (canIssue(id)) {
            issue(current[scheduler] = id);
            break;
          }
          id = id + kSchedulers < count ? id + kSchedulers : scheduler;
        } while (id != current[scheduler]);
      }
    }
    return std::max(lastStore, now);
  }

private:
  std::span<Warp> warpsOf(int block) {
    return std::span(warps).subspan(block * share.blockWarps, share.blockWarps);
  }

  /// Takes the first free slot, and says whether there was one.
  bool startBlock() {
    for (int block = 0; block < share.resident; ++block) {
      if (blocks[block].unfinished)
        continue;
      blocks[block].unfinished = share.blockWarps;
      std::ranges::fill(warpsOf(block), Warp{true, now + kBlockStart});
      return true;
    }
    return false;
  }

  bool canIssue(int id) {
    Warp &warp = warps[id];
    if (!warp.isRunning || warp.ready > now)
      return false;
    const Step &step = steps[warp.next];
    for (int i = 0; i < kScoreboards; ++i)
      if (step.waitMask >> i & 1)
        delay(warp.ready, warp.scoreboard[i]);
    if (step.kind == Wait && warp.groups > step.pendingGroups)
      delay(warp.ready,
            warp.groupDone[(warp.groups - 1 - step.pendingGroups) % kGroups]);
    if (warp.ready > now ||
        (step.dramBytes > 0 && dram > now + kDramQueue / share.dramRate))
      return false;
    if (step.pipe == LoadStore)
      return loadStore <= now + kLoadStoreQueue;
    return pipes[id % kSchedulers][step.pipe] <=
           now + (step.pipe == Special) * kSpecialQueue;
  }

  void arrive(int id) {
    int block = id / share.blockWarps;
    warps[id].isRunning = false;
    if (++blocks[block].atBarrier < share.blockWarps)
      return;
    blocks[block].atBarrier = 0;
    for (Warp &warp : warpsOf(block)) {
      warp.isRunning = true;
      warp.ready = std::max(now, loadStore) + kBarrierLatency;
    }
  }

  void issue(int id) {
    Warp &warp = warps[id];
    const Step &step = steps[warp.next];
    double &unit =
        step.pipe == LoadStore ? loadStore : pipes[id % kSchedulers][step.pipe];
    double begin = std::max(unit, now);
    unit = begin + step.pipeCycles;

    double served = step.pipe == LoadStore ? unit : begin;
    if (step.l2Bytes > 0)
      served = l2 = std::max(l2, served) + step.l2Bytes / share.l2Rate;
    if (step.dramBytes > 0)
      served = dram = std::max(dram + step.dramBytes / share.dramRate, served);
    double done = served + step.latency;
    // A warp's loads come back in order.
    if (step.kind == Load || step.kind == AsyncLoad)
      done = warp.lastLoad = std::max(warp.lastLoad, done);
    if (step.kind == Store)
      delay(lastStore, served);
    if (step.kind == Commit)
      warp.groupDone[warp.groups++ % kGroups] = warp.lastLoad;

    if (step.writeScoreboard < kScoreboards && step.kind != Commit)
      delay(warp.scoreboard[step.writeScoreboard], done);
    if (step.readScoreboard < kScoreboards)
      delay(warp.scoreboard[step.readScoreboard], begin + kOperandRead);
    warp.ready = now + std::max(1, step.stall);

    if (step.kind == Barrier)
      arrive(id);
    if (++warp.next == steps.size()) {
      warp.isRunning = false;
      blocksDone += !--blocks[id / share.blockWarps].unfinished;
    }
  }

  std::span<const Step> steps;
  Share share;
  std::vector<Warp> warps;
  std::vector<Block> blocks;
  int blocksDone = 0;
  double now = 0, lastStore = 0;
  /// When each unit is next free.
  double pipes[kSchedulers][LoadStore] = {}, loadStore = 0, l2 = 0, dram = 0;
};

} // namespace

double replay(std::span<const Step> steps, const Share &share) {
  return Multiprocessor(steps, share).run();
}

} // namespace triton_ext::sass
