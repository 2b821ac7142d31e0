/* The library's whole interface. Only text crosses it, so the caller needs
 * neither our MLIR nor our C++ runtime. Calls may run on several threads. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TRITON_EXT_EXPORT __attribute__((visibility("default")))

enum TritonExtStatus {
  TRITON_EXT_OK = 0,
  /* The checker found a difference, described in `message`. */
  TRITON_EXT_DIFFERENT = 1,
  /* The input was refused or a pass failed, for the reason in `message`. */
  TRITON_EXT_ERROR = 2
};

/* Strings end with a zero byte, and are null where they do not apply. */
typedef struct {
  int status;
  /* The new module in generic form; null if the passes changed nothing. */
  char *module;
  /* A JSON object with each pass's findings under its name. */
  char *report;
  char *message;
} TritonExtResult;

/* Runs an MLIR pass pipeline, such as "assign-layouts", on a generic-form
 * module, and the checker on the outcome. `host` is the Triton release as
 * major * 100 + minor. */
TRITON_EXT_EXPORT void triton_ext_run(const char *module, size_t size,
                                      const char *pipeline, unsigned host,
                                      TritonExtResult *result);

/* Runs a rewrite that is no pass, "narrow-loads" or "defer-reduces", and those
 * of the checks that hold for it. It reports how many ops it took. */
TRITON_EXT_EXPORT void triton_ext_restructure(const char *module, size_t size,
                                              const char *name, unsigned host,
                                              TritonExtResult *result);

/* Tells whether two generic-form modules are the same program. */
TRITON_EXT_EXPORT void triton_ext_check(const char *before, size_t beforeSize,
                                        const char *after, size_t afterSize,
                                        TritonExtResult *result);

/* The next three serve a caller that also runs stock's pipeline, as a
 * reference. This one takes TTIR for a block of `threads`, and marks it for
 * both to start from. Passes leave the order of a marked module's accesses to
 * `triton_ext_finish`. It reports "stalls_stock", the "restructurings" that may
 * apply, "has_false_facts" for `triton_ext_mend` to correct, "may_have_twins",
 * "needs_stock" if some op must have stock's layouts, and "observes_layouts" if
 * one must have them should stock give any. */
TRITON_EXT_EXPORT void triton_ext_mark(const char *module, size_t size,
                                       unsigned threads, int keepOrder,
                                       unsigned host, TritonExtResult *result);

/* Keeps known faults out of what Triton's passes have made of a marked module.
 */
TRITON_EXT_EXPORT void triton_ext_mend(const char *module, size_t size,
                                       unsigned host, TritonExtResult *result);

/* Gives a finished, marked module the order of accesses that `stock` has,
 * checks it against that, and removes the marks. `stock` may be empty. It
 * reports "barriers_added", "waits_longer" if that makes more than stock has,
 * "needs_stock" if barriers are not enough, and "observes_layouts" if the
 * kernel could tell its layouts from stock's. */
TRITON_EXT_EXPORT void triton_ext_finish(const char *module, size_t size,
                                         const char *stock, size_t stockSize,
                                         int disjoint, unsigned host,
                                         TritonExtResult *result);

/* Frees the strings of a result. */
TRITON_EXT_EXPORT void triton_ext_release(TritonExtResult *result);

#ifdef __cplusplus
}
#endif
