// The checker. It mutates nothing.
//
// What it proves, of a module before and after a pass:
//  1. With layouts and converts erased, both have the same control flow and the
//     same effects in the same order, on values computed alike (Match.cpp).
//  2. After it, the layouts on each op fit together, and an op whose meaning
//     depends on its layouts has kept that meaning (Layouts.cpp).
//  3. Global accesses that may alias have the reference's order (Check.cpp).
//  4. Each op whose layout the kernel can observe has the reference's, as far
//     as it can (Observable.cpp).
//  5. No buffer is freed while something may still use it (Lifetimes.cpp).
//
// Why that suffices: a layout says only which thread holds an element. By 1 and
// 2 every element has the value that it had, if Triton acts only on true facts,
// up to the order in which a reduce or scan combines. By 4 it acts on unproved
// facts no further than before, and that order shows in rounding alone. Threads
// show in nothing else but their effects and the order of those, which is 3 to
// 5.
//
// What it assumes:
//  - Triton lowers rightly each layout that verifies. The known exceptions are
//    kept out by Lowering/Faults.h, and not checked here.
//  - The table of ops is right about each op's effects, and Lowering/Barriers.h
//    about where Triton waits. The passes believe the same, so tests compare
//    both with Triton itself.
//  - The rule for pairs of accesses, in Order/Pairs.h, is enough, and the
//    analyses that Observable/Exposure.h lists miss nothing. The fuzzer tests
//    both on the executor.
//  - A gather's index that is out of range may be wrapped, as shuffles do.
//
// It uses nothing of Graph, Cost, Solver or Assign, so their mistakes are not
// repeated here.
#pragma once

#include "Order/Order.h"

namespace triton_ext {

/// Describes the first way in which `after` is not the program `before`, with
/// its source line. With layouts and converts erased and copies merged, they
/// must compute the same values and have the same effects in the same order;
/// with layouts present, `after` must be consistent and add no race. Buffers
/// that nothing observes may go, and deallocs may move as far as is safe.
std::optional<std::string> findDifference(ModuleOp before, ModuleOp after);

/// The same for a pass that may also merge the copies that stock made of an
/// unrepeatable op, and give ops the hints that correct false facts.
std::optional<std::string> findDifferenceBeyondFixes(ModuleOp before,
                                                     ModuleOp after);

/// The same for a pass that may take a tile through a buffer of its own.
std::optional<std::string> findDifferenceBeyondDetours(ModuleOp before,
                                                       ModuleOp after);

/// For a rewrite that computes otherwise, and so must argue for its values
/// itself: describes the first access, effect or piece of control flow that it
/// added, dropped or moved, or the first op whose layouts do not fit together.
std::optional<std::string> findDifferenceInEffects(ModuleOp before,
                                                   ModuleOp after);

/// For a rewrite of TTIR's loops, which changes the ops and the order of sums.
/// This is a test and no proof: it runs one program of both modules on made-up
/// inputs (Trials.cpp). The new one must leave the same values at the same
/// addresses up to rounding, load from no further address, and have the same
/// barriers and asserts.
///
/// What that shows: which positions a tile covers, and under which masks, does
/// not depend on the data. A fold is a rational function of its elements and
/// their exponentials, so a wrong one is wrong on almost all data. An element
/// that is no longer loaded is also tried as the row's largest and smallest.
/// Lengths that are arguments give no tile, part of one, one, and several.
///
/// A fast version is run on arguments that pass its test. The driver drops one
/// for which none are found.
///
/// To save time, it runs only the first and last rows of a tile, and a loop
/// that stays a loop skips the same middle iterations in both modules. Only a
/// small kernel is also run on ties. A program past the masks runs if the
/// kernel is small or has a new branch. One that takes over 2^24 steps, or has
/// a `while`, a call or an early return, is only checked to be well formed.
///
/// A difference counts only if it is there without those shortcuts, and is far
/// more than noise in the sums can cause in either module. So nothing is said
/// of a value that jumps with a sum's rounding, or that was NaN.
///
/// What rests on the arguments in lib/Loops, and on their property tests:
///  - where values are rounded and by how much; overflow, infinities and NaN;
///  - other programs, lengths and branches than those that ran;
///  - arguments that alias. Here each has its own memory, and `finalize` checks
///    the order of accesses between threads.
std::optional<std::string> findDifferenceInAccesses(ModuleOp before,
                                                    ModuleOp after);

/// Describes the first way in which `ours` falls short of stock's finished
/// code: an order that it lost, or an op whose meaning may depend on layouts
/// that are not stock's.
std::optional<std::string> findShortfall(const Program &ours,
                                         const Reference &stock);

/// Describes the first way in which the kernel could tell the tagged module
/// `ours` from `stock`, which is null if stock gives no code.
std::optional<std::string> findObservableChange(ModuleOp ours, ModuleOp stock);

} // namespace triton_ext
