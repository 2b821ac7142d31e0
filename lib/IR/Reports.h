// What the passes report to the compile driver. triton_ext/compiler/passes.py
// has the same types on the other side.
#pragma once

#include "llvm/Support/JSON.h"

namespace triton_ext {

/// What `mark-ops` finds in a kernel's TTIR.
struct SurveyReport {
  /// Stock's RemoveLayoutConversions would take very long, or never end.
  bool stallsStock;
  /// Triton believes something visibly false about an index.
  bool hasFalseFacts;
  /// Stock may run such an op more often than it is written.
  bool hasUnrepeatableOps;
  /// Once its accesses are coalesced, no pass of Triton's chooses a layout.
  bool isSimple;
  bool mayHaveEquivalentReduces, hasDot, mayNarrowLoads, mayDeferReduces;
  bool hasWaitingLoop;
  bool hasTiledLoop;
  bool hasSlowDivision, hasUnalignedSize;
  bool mayMergeStrided, mayMergeStridedRows, maySortPermuted, hasReverseScan;
  /// Which of them fuses depends on the order of the kernel's loads.
  bool addsTwoProducts;
};

inline llvm::json::Value toJSON(const SurveyReport &report) {
  return llvm::json::Object{
      {"stalls_stock", report.stallsStock},
      {"has_false_facts", report.hasFalseFacts},
      {"has_unrepeatable_ops", report.hasUnrepeatableOps},
      {"is_simple", report.isSimple},
      {"may_have_equivalent_reduces", report.mayHaveEquivalentReduces},
      {"has_slow_division", report.hasSlowDivision},
      {"has_unaligned_size", report.hasUnalignedSize},
      {"may_merge_strided", report.mayMergeStrided},
      {"may_merge_strided_rows", report.mayMergeStridedRows},
      {"may_sort_permuted", report.maySortPermuted},
      {"has_reverse_scan", report.hasReverseScan},
      {"adds_two_products", report.addsTwoProducts},
      {"has_dot", report.hasDot},
      {"may_narrow_loads", report.mayNarrowLoads},
      {"may_defer_reduces", report.mayDeferReduces},
      {"has_waiting_loop", report.hasWaitingLoop},
      {"has_tiled_loop", report.hasTiledLoop}};
}

struct FinalizationReport {
  unsigned barriersAdded;
  /// Those make more barriers than stock has.
  bool hasMoreBarriers;
};

inline llvm::json::Value toJSON(const FinalizationReport &report) {
  return llvm::json::Object{{"barriers_added", report.barriersAdded},
                            {"has_more_barriers", report.hasMoreBarriers}};
}

} // namespace triton_ext
