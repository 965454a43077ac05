#include "analysis/workspace/library_calls.h"

namespace fxfit {
namespace {

// Only the generic back end is known to allocate nothing.
Workspace kernel_workspace(const KernelChoice& kernels) {
  Workspace workspace;
  workspace.is_modelled = kernels.backend == Backend::kGeneric;
  return workspace;
}

}  // namespace

std::vector<Bytes> blas_workspace(const KernelChoice& /*kernels*/) { return {}; }

Workspace matmul_workspace(const KernelChoice& kernels) { return kernel_workspace(kernels); }

Workspace cholesky_workspace(const KernelChoice& kernels, DType, int64_t) { return kernel_workspace(kernels); }

Workspace cholesky_inverse_workspace(const KernelChoice& kernels, DType, int64_t) { return kernel_workspace(kernels); }

Workspace sort_workspace(const KernelChoice& kernels, DType, int64_t, int64_t) { return kernel_workspace(kernels); }

Workspace argsort_workspace(const KernelChoice& kernels, DType dtype, int64_t rows, int64_t length) {
  Workspace workspace = kernel_workspace(kernels);
  workspace.allocate(dtype.bytes_for(checked_mul(rows, length)));
  return workspace;
}

Workspace topk_workspace(const KernelChoice& kernels, DType, int64_t, int64_t, int64_t) {
  return kernel_workspace(kernels);
}

}  // namespace fxfit
