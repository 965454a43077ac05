#pragma once

#include <onnx/onnx_pb.h>

#include <optional>
#include <string_view>

#include "fxfit/core/dtype.h"
#include "fxfit/core/limits.h"
#include "read/onnx/shapes/sizes.h"

namespace fxfit::onnx_reader {

// Pads are the longest list that sizes depend on.
inline constexpr size_t kLongestContents = 2 * limits::kTensorRank;

// What is known of a value while its graph is read.
struct Facts {
  int32_t element_type = onnx::TensorProto::UNDEFINED;  // As it stays for a sequence, a map or an optional.
  std::optional<Dims> dims = {};                        // Empty if even the rank is unknown.
  std::optional<Dims> contents = {};                    // Of a short list of integers, such as a shape.
  std::optional<std::vector<float>> reals = {};         // Of a short constant list of floats, such as scales.

  [[nodiscard]] bool is_complete() const;
  // Takes from the other what is unknown here.
  void fill_from(const Facts& other);
};

// Unknown for strings, and for types newer than this table.
DType dtype_of(int32_t element_type);

enum class NewSymbols : uint8_t {
  kNone,
  kNamed,  // But not the names that shape inference makes up for what it does not know.
  kAll,    // For an input of the model, where even a dimension with no name becomes a symbol.
};

Facts facts_of(const onnx::ValueInfoProto& value, Sizes& sizes, NewSymbols new_symbols);
Facts facts_of(const onnx::TensorProto& tensor, Sizes& sizes);
Facts facts_of(const onnx::SparseTensorProto& tensor, Sizes& sizes);
Facts facts_of_constant(const onnx::NodeProto& node, Sizes& sizes);

}  // namespace fxfit::onnx_reader
