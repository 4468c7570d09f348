// cuBLASLt multiplies int8, float8 and float4 matrices only in some layouts, and only on some cards.
// The rules are those of cublasLtMatmul() in NVIDIA's manual. Its header is in a large wheel, so types are spelled out.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "simulator.h"

typedef void *Handle;

enum { SUCCESS = 0, ALLOC_FAILED = 3, NOT_SUPPORTED = 15 };
enum { INT8 = 3, E4M3 = 28, E5M2 = 29, E2M1 = 33 };
enum { ORDER = 1, TRANSPOSE_A = 3, TRANSPOSE_B = 4, SCALING_OF_A = 31 };
enum { BY_TENSOR, BY_16, BY_32, BY_ROW, BY_128, BY_128_SQUARED };

typedef struct {
  int32_t type;
  int32_t order;  // 0 is by columns
  int64_t leading;
} Layout;

typedef struct {
  int32_t transposes_a;
  int32_t transposes_b;
  int32_t scaling;
} Product;

int cublasLtMatrixLayoutCreate(Layout **layout, int type, uint64_t rows, uint64_t columns, int64_t leading) {
  *layout = malloc(sizeof **layout);
  if (!*layout) return ALLOC_FAILED;
  **layout = (Layout){.type = type, .leading = leading};
  return SUCCESS;
}

int cublasLtMatrixLayoutSetAttribute(Layout *layout, int which, const int32_t *value, size_t bytes) {
  if (which == ORDER) layout->order = *value;
  return SUCCESS;
}

int cublasLtMatrixLayoutDestroy(Layout *layout) {
  free(layout);
  return SUCCESS;
}

int cublasLtMatmulDescCreate(Product **product) {
  *product = calloc(1, sizeof **product);
  return *product ? SUCCESS : ALLOC_FAILED;
}

int cublasLtMatmulDescSetAttribute(Product *product, int which, const int32_t *value, size_t bytes) {
  if (which == TRANSPOSE_A) product->transposes_a = *value;
  if (which == TRANSPOSE_B) product->transposes_b = *value;
  if (which == SCALING_OF_A) product->scaling = *value;
  return SUCCESS;
}

int cublasLtMatmulDescDestroy(Product *product) {
  free(product);
  return SUCCESS;
}

// As 120300 for 12.3.
static size_t version(void) {
  char name[32];
  snprintf(name, sizeof name, "libcublasLt.so.%d", TORCH_CUDA_MAJOR);
  void *real = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  size_t (*ask)(void) = real ? dlsym(real, "cublasLtGetVersion") : NULL;
  return ask ? ask() : TORCH_CUDA_MAJOR * 10000;
}

// Real cards take some of these and refuse others, by rules that are not published. The program goes on.
static int undecided(const char *what) {
  note("gap", what);
  return SUCCESS;
}

static bool is_tn(const Product *product) { return product->transposes_a && !product->transposes_b; }

// `spacing` has the bits of every leading dimension and address. What is decided follows torch's test__int_mm.
static int check_int8(const Product *product, uintptr_t spacing) {
  if (spacing % 4) return NOT_SUPPORTED;
  bool is_nn = !product->transposes_a && !product->transposes_b;
  bool has_kernels = gpu()->major >= 8 || (gpu()->major == 7 && version() >= 120300);
  if (has_kernels && (is_tn(product) || (is_nn && gpu()->major < 9 && version() < 130000))) return SUCCESS;
  return undecided("cuBLASLt's rule for int8 matrices in this layout");
}

static int check_narrow_floats(const Product *product, const Layout *a, const Layout *b, uintptr_t spacing) {
  int major = gpu()->major;
  bool needs_blackwell = a->type == E2M1 || product->scaling == BY_16 || product->scaling == BY_32;
  bool needs_hopper = product->scaling >= BY_ROW && product->scaling <= BY_128_SQUARED;
  if (major * 10 + gpu()->minor < (needs_blackwell ? 100 : 89)) return NOT_SUPPORTED;
  if (spacing % 16 || (a->type == E5M2 && b->type == E5M2)) return NOT_SUPPORTED;
  bool takes_the_layout = is_tn(product) || (major == 10 && a->type != E2M1);
  if (takes_the_layout && (!needs_hopper || major == 9)) return SUCCESS;
  // Blackwell's kernels are still being added to. The refusals are known up to 13.5.
  return major >= 10 && version() >= 130600 ? undecided("cuBLASLt's rule for this float8 product") : NOT_SUPPORTED;
}

static int check(const Product *product, const Layout *a, const Layout *b, uintptr_t addresses) {
  if (a->type != INT8 && a->type != E4M3 && a->type != E5M2 && a->type != E2M1) return SUCCESS;
  if (a->order || b->order) return undecided("cuBLASLt's rule for matrices that are not in column order");
  uintptr_t spacing = addresses | (uintptr_t)(a->leading | b->leading);
  return a->type == INT8 ? check_int8(product, spacing) : check_narrow_floats(product, a, b, spacing);
}

// There is one algorithm, and it needs no room.
int cublasLtMatmulAlgoGetHeuristic(Handle blas, const Product *product, const Layout *a, const Layout *b, Handle c,
                                   Handle d, Handle preference, int wanted, void *results, int *found) {
  enum { RESULT_BYTES = 96 };
  int status = check(product, a, b, 0);
  memset(results, 0, RESULT_BYTES);
  *found = status == SUCCESS;
  return status;
}

int cublasLtMatmul(Handle blas, const Product *product, const void *alpha, const void *a_data, const Layout *a,
                   const void *b_data, const Layout *b) {
  int status = check(product, a, b, (uintptr_t)a_data | (uintptr_t)b_data);
  return status ? status : computes("cublasLtMatmul");
}
