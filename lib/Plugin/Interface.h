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

/* Tells whether two generic-form modules are the same program. */
TRITON_EXT_EXPORT void triton_ext_check(const char *before, size_t beforeSize,
                                        const char *after, size_t afterSize,
                                        TritonExtResult *result);

/* Frees the strings of a result. */
TRITON_EXT_EXPORT void triton_ext_release(TritonExtResult *result);

#ifdef __cplusplus
}
#endif
