/* The library's whole interface. Only text, numbers and opaque handles cross
 * it, so the caller needs neither our MLIR nor our C++ runtime. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TRITON_EXT_EXPORT __attribute__((visibility("default")))

/* Owns every module that is made in it. Different threads may use different
 * contexts at once. */
typedef struct TritonExtContext TritonExtContext;
/* No call changes a module. */
typedef struct TritonExtModule TritonExtModule;

/* Each member is null where it does not apply. The strings end with a zero
 * byte, and last until the context's next call. */
typedef struct {
  TritonExtModule *module;
  const char *text;
  /* Why the input was refused, a pass failed, or the checker rejects one. */
  const char *error;
} TritonExtResult;

/* `host` is the Triton release that will lower the results, as major * 100 +
 * minor. */
TRITON_EXT_EXPORT TritonExtContext *triton_ext_open(unsigned host);
TRITON_EXT_EXPORT void triton_ext_close(TritonExtContext *context);

/* Gives the module for generic-form TTGIR, or TTIR. */
TRITON_EXT_EXPORT void triton_ext_parse(TritonExtContext *context,
                                        const char *text, size_t size,
                                        int isTtir, TritonExtResult *result);

/* Gives the text of a module in generic form. */
TRITON_EXT_EXPORT void triton_ext_print(TritonExtContext *context,
                                        TritonExtModule *module,
                                        TritonExtResult *result);

/* Runs a pipeline of the passes in Passes.def on a copy of `module`, and checks
 * each one that changes it. `reference` is stock's finished code for
 * `finalize`, or null. Gives the copy if it changed, and as text a JSON object
 * with each pass's findings under its name. */
TRITON_EXT_EXPORT void triton_ext_run(TritonExtContext *context,
                                      TritonExtModule *module,
                                      TritonExtModule *reference,
                                      const char *pipeline,
                                      TritonExtResult *result);

/* Gives as text the first difference between two programs, if there is one. Two
 * of TTIR are compared as after a rewrite of loops. */
TRITON_EXT_EXPORT void triton_ext_check(TritonExtContext *context,
                                        TritonExtModule *before,
                                        TritonExtModule *after, int isTtir,
                                        TritonExtResult *result);

/* Returns the cycles that `blocks` take on one multiprocessor, if each warp
 * replays the same `steps`. Sass/Multiprocessor.h has the details. */
TRITON_EXT_EXPORT double triton_ext_replay(const void *steps, int length,
                                           int blockWarps, int resident,
                                           int blocks, double dramRate,
                                           double l2Rate);

#ifdef __cplusplus
}
#endif
