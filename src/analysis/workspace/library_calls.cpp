#include "analysis/workspace/library_calls.h"

#include <array>

#include "analysis/workspace/rules.h"

namespace fxfit {
namespace {

// Each of Ascend's kernels asks for a workspace whose size only CANN knows (`EXEC_NPU_CMD`).
Workspace kernel_workspace(const KernelChoice& kernels) {
  Workspace workspace;
  workspace.is_modelled = kernels.backend != Backend::kNpu;
  return workspace;
}

// `launch_stable_sort_kernel`. CUB's radix sort takes one block with a second copy of its keys and values.
void radix_sort(Workspace& workspace, const SortedRows& sorted) {
  constexpr int64_t kLongRow = 1'000'000;
  constexpr int64_t kManyRows = 128;
  const bool sorts_each_row = sorted.rows == 1 || sorted.length >= kLongRow;
  const int64_t count = sorts_each_row ? sorted.length : checked_mul(sorted.rows, sorted.length);
  // A few rows are sorted as one, into a second array of positions and a copy of the keys.
  const int64_t twice = !sorts_each_row && sorted.rows < kManyRows ? count : 0;
  const std::array held{workspace.allocate(index_bytes(count)), workspace.allocate(index_bytes(twice)),
                        workspace.allocate(sorted.dtype.bytes_for(twice)),
                        workspace.allocate(sorted.dtype.bytes_for(count) + index_bytes(count))};
}

}  // namespace

// A sort in place starts from one row of indices.
void sort_kernel(Workspace& workspace, const KernelChoice& kernels, const SortedRows& sorted) {
  if (kernels.backend == Backend::kCuda && sorted.length > SortedRows::kLongestInPlace) {
    radix_sort(workspace, sorted);
  } else if (kernels.backend == Backend::kCuda || kernels.backend == Backend::kCpu) {
    workspace.allocate(index_bytes(sorted.length));
  }
}

// `topk_out_cuda`. For long rows `mbtopk::launch` counts 256 digits for each row, and for each block of 1,024 elements
// or more.
void topk_kernel(Workspace& workspace, const KernelChoice& kernels, const SortedRows& sorted, int64_t kept) {
  constexpr int64_t kShortestCounted = 400;
  constexpr int64_t kDigits = 256;
  constexpr int64_t kBlock = 1024;
  if (kernels.backend != Backend::kCuda) return;
  if (sorted.length >= kShortestCounted) {
    const Bytes blocks = Bytes(sorted.rows) * ((sorted.length - 1) / kBlock + 1);
    const std::array held{workspace.allocate(blocks * kDigits * 2),
                          workspace.allocate(Bytes(sorted.rows) * kDigits * 4)};
  }
  if (kept <= SortedRows::kLongestInPlace) return;
  const int64_t count = checked_mul(sorted.rows, kept);
  const std::array held{workspace.allocate(index_bytes(count)), workspace.allocate(sorted.dtype.bytes_for(count))};
  radix_sort(workspace, {sorted.dtype, sorted.rows, kept});
  workspace.allocate(index_bytes(count));
}

// `_cholesky_inverse_cusolver_potrs_based` solves against a copy. torch_npu has no kernel, and runs it on the host.
void cholesky_inverse_kernel(Workspace& workspace, const KernelChoice& kernels, Bytes matrix) {
  if (kernels.backend == Backend::kCuda) workspace.allocate(matrix);
  if (kernels.backend == Backend::kNpu) workspace.on_host = matrix * 2;
}

// `parseChosenWorkspaceSize`. cuBLASLt shares the block.
std::vector<Bytes> blas_workspace(const KernelChoice& kernels) {
  constexpr int64_t kKiB = 1024;
  if (kernels.backend != Backend::kCuda) return {};
  const bool is_before_hopper = kernels.compute_capability != 0 && kernels.compute_capability < 90;
  return {Bytes(is_before_hopper ? (2 * 4096 + 8 * 16) * kKiB : 32 * kKiB * kKiB)};
}

Workspace matmul_workspace(const KernelChoice& kernels) {
  Workspace workspace = kernel_workspace(kernels);
  workspace.calls_blas = true;
  return workspace;
}

// It works in its result. cuSOLVER alone knows what `xpotrf_buffersize` adds.
Workspace cholesky_workspace(const KernelChoice& kernels, DType /*dtype*/, int64_t /*order*/) {
  Workspace workspace = kernel_workspace(kernels);
  if (kernels.backend == Backend::kCuda) workspace.is_modelled = false;
  return workspace;
}

Workspace cholesky_inverse_workspace(const KernelChoice& kernels, DType dtype, int64_t order) {
  Workspace workspace;
  cholesky_inverse_kernel(workspace, kernels, dtype.bytes_for(checked_mul(order, order)));
  return workspace;
}

Workspace sort_workspace(const KernelChoice& kernels, DType dtype, int64_t rows, int64_t length) {
  Workspace workspace = kernel_workspace(kernels);
  sort_kernel(workspace, kernels, {dtype, rows, length});
  return workspace;
}

Workspace argsort_workspace(const KernelChoice& kernels, DType dtype, int64_t rows, int64_t length) {
  Workspace workspace = kernel_workspace(kernels);
  Temporary values = workspace.allocate(dtype.bytes_for(checked_mul(rows, length)));
  workspace.allocate_results();
  sort_kernel(workspace, kernels, {dtype, rows, length});
  values.reset();
  return workspace;
}

Workspace topk_workspace(const KernelChoice& kernels, DType dtype, int64_t rows, int64_t length, int64_t kept) {
  Workspace workspace = kernel_workspace(kernels);
  topk_kernel(workspace, kernels, {dtype, rows, length}, kept);
  return workspace;
}

}  // namespace fxfit
