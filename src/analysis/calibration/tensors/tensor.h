#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "analysis/calibration/session/session.h"
#include "fxfit/core/checked.h"

// Tensors for modifiers to compute with, so that they can be written as upstream is. Only sizes are computed.
namespace fxfit {

// Bytes for each element.
inline constexpr int64_t kBool = 1;
inline constexpr int64_t kHalf = 2;
inline constexpr int64_t kFloat = 4;
inline constexpr int64_t kLong = 8;
inline constexpr int64_t kDouble = 8;

// The sizes of a weight, or of an activation with all but its last dimension flattened.
struct Matrix {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t width = 0;  // Of an element.

  [[nodiscard]] int64_t elements() const { return checked_mul(rows, columns); }
  friend bool operator==(const Matrix&, const Matrix&) = default;
};

// Where a size is unknown these give nothing, and make the figure of the current moment unknown.
std::optional<Matrix> weight_matrix(Session& session, ModuleId module);
// Of the first of a call's inputs or outputs.
std::optional<Matrix> first_matrix(Session& session, std::span<const Activation> tensors);

// A Python name for a tensor on the device. `x = x.map()` allocates the result and then frees the old one, as Python
// does. A temporary within a C++ expression lives longer than in Python, so write one step in each statement.
class Tensor {
 public:
  Tensor() = default;
  // `torch.empty`.
  Tensor(Session& session, int64_t elements, int64_t width, Purpose purpose = Purpose::kSolver)
      : Tensor(session, elements, width, session.on_device(Bytes(elements) * width, purpose)) {}
  // One that exists already. Without a buffer, it is someone else's.
  Tensor(Session& session, const Matrix& matrix, Buffer buffer = {})
      : Tensor(session, matrix.elements(), matrix.width, std::move(buffer)) {}

  // The result of an operator that works element by element, and of `steps` such in a row.
  [[nodiscard]] Tensor map() const { return map_to(width_); }
  [[nodiscard]] Tensor map_to(int64_t width) const { return {*session_, elements_, width}; }
  [[nodiscard]] Tensor chain(int steps) const;
  // `Tensor.to(dtype)`, which copies only if the type differs.
  [[nodiscard]] Tensor to(int64_t width) const { return width == width_ ? *this : map_to(width); }
  // A result of another size and the same type, such as a reduction's.
  [[nodiscard]] Tensor resized(int64_t elements, Purpose purpose = Purpose::kSolver) const {
    return {*session_, elements, width_, purpose};
  }
  // Allocates a result like this one, and drops it.
  void temporary(int64_t width) const { session_->on_device(Bytes(elements_) * width); }

  void reset() { *this = Tensor(); }
  explicit operator bool() const { return session_ != nullptr; }
  [[nodiscard]] Session& session() const { return *session_; }
  [[nodiscard]] int64_t elements() const { return elements_; }
  [[nodiscard]] int64_t width() const { return width_; }
  [[nodiscard]] const Buffer& buffer() const { return buffer_; }

 private:
  Tensor(Session& session, int64_t elements, int64_t width, Buffer buffer)
      : session_(&session), elements_(elements), width_(width), buffer_(std::move(buffer)) {}

  Session* session_ = nullptr;
  int64_t elements_ = 0;
  int64_t width_ = 0;
  Buffer buffer_;
};

}  // namespace fxfit
