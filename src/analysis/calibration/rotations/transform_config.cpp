#include "analysis/calibration/rotations/transform_config.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "analysis/calibration/tensors/tensor.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

MatrixKind read_kind(Fields& fields, std::string_view key, MatrixKind absent) {
  const std::optional<size_t> kind = fields.choice(key, {"hadamard", "random-hadamard", "random-matrix"});
  return kind ? static_cast<MatrixKind>(*kind) : absent;
}

int64_t read_precision(Fields& fields, int64_t absent) {
  const RecipeValue* value = fields.take("precision");
  if (value == nullptr) return absent;
  const DType dtype = DType::from_torch_name(text_of(*value));
  if (!dtype.is_floating()) fail_at(*value, fmt::format("expected a floating type, not '{}'", excerpt(value->text)));
  return dtype.bytes_for(1).at_least();
}

std::optional<int64_t> read_block_size(Fields& fields, std::string_view key) {
  const int64_t size = fields.integer(key, 0);
  return size > 0 ? std::optional(size) : std::nullopt;
}

// Flags that are modelled only when they are off.
void refuse_if_set(Fields& fields, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (fields.flag(key, false)) fields.refuse(key);
  }
}

TransformArgs read_args(Fields fields) {
  fields.require("location");
  const std::optional<size_t> location =
      fields.choice("location", {"input", "weight_input", "weight_output", "output", "q_attn", "k_cache"});
  return {names_of(fields.require("targets")), static_cast<Location>(location.value_or(0)),
          fields.flag("inverse", false), fields.names("ignore")};
}

TransformScheme read_scheme(Fields fields) {
  fields.require("type");
  refuse_if_set(fields, {"randomize", "requires_grad"});
  TransformScheme scheme{read_kind(fields, "type", MatrixKind::kHadamard),
                         read_precision(fields, kFloat),
                         read_block_size(fields, "head_dim"),
                         {}};
  if (const RecipeValue* list = fields.take("apply")) {
    for (const RecipeValue& args : items_of(*list)) scheme.apply.push_back(read_args(fields.nested(args)));
  }
  return scheme;
}

}  // namespace

TransformScheme read_common_scheme(Fields& fields, MatrixKind default_kind) {
  refuse_if_set(fields, {"randomize", "learnable"});
  return {read_kind(fields, "transform_type", default_kind),
          read_precision(fields, kDouble),
          read_block_size(fields, "transform_block_size"),
          {}};
}

std::optional<std::vector<TransformScheme>> read_transform_config(Fields& fields) {
  const RecipeValue* value = fields.take("transform_config");
  if (value == nullptr) return std::nullopt;
  Fields config = fields.nested(*value);
  Fields groups = config.nested(config.require("config_groups"));
  std::vector<TransformScheme> schemes;
  for (const RecipeValue& group : groups.map().items) {
    schemes.push_back(read_scheme(groups.nested(groups.require(group.key))));
  }
  return schemes;
}

std::vector<bool> read_rotations(Fields& fields, const std::vector<std::string_view>& known,
                                 std::vector<std::string_view> absent) {
  std::vector<bool> listed(known.size());
  for (const std::string_view name : fields.names("rotations", std::move(absent))) {
    const auto found = std::ranges::find_if(
        known, [&](std::string_view each) { return absl::EqualsIgnoreCase(std::string(each), std::string(name)); });
    if (found == known.end()) {
      fail_at(fields.require("rotations"),
              fmt::format("expected some of {}, not '{}'", fmt::join(known, ", "), excerpt(name)));
    }
    listed[static_cast<size_t>(found - known.begin())] = true;
  }
  return listed;
}

}  // namespace fxfit
