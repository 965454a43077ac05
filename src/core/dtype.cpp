#include "fxfit/core/dtype.h"

#include <array>

namespace fxfit {
namespace {

struct Entry {
  std::string_view name;
  int bits;
  std::string_view alias = {};
};

// PyTorch's int1 to uint7 take a whole byte each. Only the packed types, which ONNX has, share one.
constexpr auto kTypes = std::to_array<Entry>({
    {"unknown", 0},
    {"float32", 32, "float"},
    {"bfloat16", 16},
    {"float16", 16, "half"},
    {"int64", 64, "long"},
    {"int32", 32, "int"},
    {"bool", 8},
    {"float64", 64, "double"},
    {"int16", 16, "short"},
    {"int8", 8},
    {"uint8", 8},
    {"uint16", 16},
    {"uint32", 32},
    {"uint64", 64},
    {"complex32", 32, "chalf"},
    {"bcomplex32", 32},
    {"complex64", 64, "cfloat"},
    {"complex128", 128, "cdouble"},
    {"float8_e4m3fn", 8},
    {"float8_e4m3fnuz", 8},
    {"float8_e5m2", 8},
    {"float8_e5m2fnuz", 8},
    {"float8_e8m0fnu", 8},
    {"float4_e2m1fn_x2", 8},
    {"qint8", 8},
    {"quint8", 8},
    {"qint32", 32},
    {"quint4x2", 8},
    {"quint2x4", 8},
    {"bits1x8", 8},
    {"bits2x4", 8},
    {"bits4x2", 8},
    {"bits8", 8},
    {"bits16", 16},
    {"int1", 8},
    {"int2", 8},
    {"int3", 8},
    {"int4", 8},
    {"int5", 8},
    {"int6", 8},
    {"int7", 8},
    {"uint1", 8, "bit"},
    {"uint2", 8},
    {"uint3", 8},
    {"uint4", 8},
    {"uint5", 8},
    {"uint6", 8},
    {"uint7", 8},
    {"packed_int4", 4},
    {"packed_uint4", 4},
    {"packed_float4_e2m1", 4},
    {"packed_int2", 2},
    {"packed_uint2", 2},
});

}  // namespace

DType DType::from_name(std::string_view name) {
  constexpr std::string_view kPrefix = "torch.";
  if (name.starts_with(kPrefix)) name.remove_prefix(kPrefix.size());
  if (name.empty()) return {};
  for (size_t index = 1; index < kTypes.size(); ++index) {
    if (kTypes[index].name == name || kTypes[index].alias == name) return DType(static_cast<uint8_t>(index));
  }
  return {};
}

DType DType::from_torch_name(std::string_view name) {
  const DType dtype = from_name(name);
  return dtype.bits() >= 8 ? dtype : DType();
}

std::string_view DType::name() const { return kTypes[index_].name; }

int DType::bits() const { return kTypes[index_].bits; }

bool DType::is_floating() const { return name().find("float") != std::string_view::npos; }

bool DType::is_complex() const { return name().find("complex") != std::string_view::npos; }

Bytes DType::bytes_for(int64_t elements) const {
  if (!known()) return Bytes::unknown();
  return Bytes(bits() >= 8 ? checked_mul(elements, bits() / 8) : ceil_div(elements, 8 / bits()));
}

}  // namespace fxfit
