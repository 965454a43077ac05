#include "read/onnx/shapes/types.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"

namespace fxfit::onnx_reader {
namespace {

using Tensor = onnx::TensorProto;

// By TensorProto.DataType.
// clang-format off
constexpr auto kElementTypes = std::to_array<std::string_view>({
    "", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "", "bool", "float16", "float64", "uint32",
    "uint64", "complex64", "complex128", "bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2",
    "float8_e5m2fnuz", "packed_uint4", "packed_int4", "packed_float4_e2m1", "float8_e8m0fnu", "packed_uint2",
    "packed_int2"});
// clang-format on

void check_rank(int rank) {
  if (static_cast<size_t>(rank) > limits::kTensorRank)
    fail("a tensor has more than {} dimensions", limits::kTensorRank);
}

template <class Integers>
Dims sizes_of(const Integers& integers, Sizes& sizes) {
  Dims dims;
  for (int64_t integer : integers) dims.push_back(sizes.of(integer));
  return dims;
}

Dims stored_dims(const google::protobuf::RepeatedField<int64_t>& dims, Sizes& sizes) {
  check_rank(dims.size());
  for (int64_t size : dims) {
    if (size < 0) fail("the size {} is negative", size);
  }
  return sizes_of(dims, sizes);
}

template <class Element>
std::optional<std::vector<Element>> elements_of(const Tensor& tensor,
                                                const google::protobuf::RepeatedField<Element>& typed) {
  const auto count = static_cast<size_t>(tensor.dims().empty() ? 1 : tensor.dims(0));
  if (tensor.dims_size() > 1 || count > kLongestContents) return std::nullopt;
  if (tensor.data_location() == Tensor::EXTERNAL) return std::nullopt;
  std::vector<Element> elements(typed.begin(), typed.end());
  if (tensor.has_raw_data()) {
    if (tensor.raw_data().size() != count * sizeof(Element)) return std::nullopt;
    elements.resize(count);
    if (count > 0) std::memcpy(elements.data(), tensor.raw_data().data(), tensor.raw_data().size());
  }
  return elements.size() == count ? std::optional(std::move(elements)) : std::nullopt;
}

ExprId size_of(const onnx::TensorShapeProto::Dimension& dim, Sizes& sizes, NewSymbols new_symbols) {
  // Some exporters write -1 or "?" for a size that varies.
  if (dim.has_dim_value()) return dim.dim_value() >= 0 ? sizes.of(dim.dim_value()) : ExprId();
  const std::string& text = dim.dim_param();
  if (text.empty() || text == "?" || text == "None") return {};
  const bool is_made_up = text.find("unk__") != std::string::npos;
  return sizes.parse(text, new_symbols == NewSymbols::kAll || (new_symbols == NewSymbols::kNamed && !is_made_up));
}

}  // namespace

bool Facts::is_complete() const {
  return element_type != Tensor::UNDEFINED && dims && std::ranges::find(*dims, ExprId()) == dims->end();
}

void Facts::fill_from(const Facts& other) {
  if (element_type == Tensor::UNDEFINED) element_type = other.element_type;
  if (!dims) dims = other.dims;
  if (!dims || !other.dims || dims->size() != other.dims->size()) return;
  for (size_t axis = 0; axis < dims->size(); ++axis) {
    if (!(*dims)[axis]) (*dims)[axis] = (*other.dims)[axis];
  }
  if (dims != other.dims || element_type != other.element_type) return;
  if (!contents) contents = other.contents;
  if (!reals) reals = other.reals;
}

DType dtype_of(int32_t element_type) {
  const auto index = static_cast<size_t>(element_type);
  return index < kElementTypes.size() ? DType::from_name(kElementTypes[index]) : DType();
}

Facts facts_of(const onnx::ValueInfoProto& value, Sizes& sizes, NewSymbols new_symbols) {
  const onnx::TypeProto::Tensor& type = value.type().tensor_type();
  Facts facts{.element_type = type.elem_type()};
  if (!type.has_shape()) return facts;
  check_rank(type.shape().dim_size());
  Dims& dims = facts.dims.emplace();
  for (const auto& dim : type.shape().dim()) {
    ExprId size = size_of(dim, sizes, new_symbols);
    if (!size && new_symbols == NewSymbols::kAll)
      size = sizes.symbol(fmt::format("{}_dim_{}", value.name(), dims.size()), true);
    dims.push_back(size);
  }
  return facts;
}

Facts facts_of(const Tensor& tensor, Sizes& sizes) {
  Facts facts{.element_type = tensor.data_type(), .dims = stored_dims(tensor.dims(), sizes)};
  if (tensor.data_type() == Tensor::INT64) {
    if (const auto elements = elements_of(tensor, tensor.int64_data())) facts.contents = sizes_of(*elements, sizes);
  } else if (tensor.data_type() == Tensor::INT32) {
    if (const auto elements = elements_of(tensor, tensor.int32_data())) facts.contents = sizes_of(*elements, sizes);
  } else if (tensor.data_type() == Tensor::FLOAT) {
    facts.reals = elements_of(tensor, tensor.float_data());
  }
  return facts;
}

// Runtimes make it dense when they load it.
Facts facts_of(const onnx::SparseTensorProto& tensor, Sizes& sizes) {
  return {.element_type = tensor.values().data_type(), .dims = stored_dims(tensor.dims(), sizes)};
}

Facts facts_of_constant(const onnx::NodeProto& node, Sizes& sizes) {
  if (node.attribute_size() != 1) return {};
  const onnx::AttributeProto& value = node.attribute(0);
  if (value.has_t()) return facts_of(value.t(), sizes);
  if (value.has_sparse_tensor()) return facts_of(value.sparse_tensor(), sizes);
  Tensor tensor;
  tensor.set_data_type(value.name().starts_with("value_int") ? Tensor::INT64 : Tensor::FLOAT);
  if (value.name() == "value_int") {
    tensor.add_int64_data(value.i());
  } else if (value.name() == "value_float") {
    tensor.add_float_data(value.f());
  } else if (value.name() == "value_ints") {
    tensor.add_dims(value.ints_size());
    *tensor.mutable_int64_data() = value.ints();
  } else if (value.name() == "value_floats") {
    tensor.add_dims(value.floats_size());
    *tensor.mutable_float_data() = value.floats();
  } else {
    return {};
  }
  return facts_of(tensor, sizes);
}

}  // namespace fxfit::onnx_reader
