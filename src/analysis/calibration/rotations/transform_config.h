#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/calibration/fields/fields.h"

// What a recipe says about rotations, as compressed-tensors' TransformScheme and TransformArgs hold it.
namespace fxfit {

enum class MatrixKind : uint8_t { kHadamard, kRandomHadamard, kRandom };
enum class Location : uint8_t { kInput, kWeightInput, kWeightOutput, kOutput, kQueries, kKeys };

// Whether it is applied at every call, and not once to a weight.
inline bool is_online(Location location) {
  return location != Location::kWeightInput && location != Location::kWeightOutput;
}

struct TransformArgs {
  std::vector<std::string_view> targets;
  Location location = Location::kInput;
  bool is_inverse = false;
  std::vector<std::string_view> ignore = {};
};

// Transforms that share their matrices, one for each size.
struct TransformScheme {
  MatrixKind kind = MatrixKind::kHadamard;
  int64_t precision = 0;              // The bytes of an online matrix's element.
  std::optional<int64_t> block_size;  // Empty if a matrix spans the whole dimension.
  std::vector<TransformArgs> apply;
};

// The fields that QuIP and SpinQuant share, with nothing to apply yet.
TransformScheme read_common_scheme(Fields& fields, MatrixKind default_kind);

// `transform_config`, which a saved recipe has, and which overrides the other fields.
std::optional<std::vector<TransformScheme>> read_transform_config(Fields& fields);

// Which of `known` the field `rotations` lists, whatever their case.
std::vector<bool> read_rotations(Fields& fields, const std::vector<std::string_view>& known,
                                 std::vector<std::string_view> absent);

}  // namespace fxfit
