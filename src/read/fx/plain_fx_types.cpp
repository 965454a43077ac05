#include "read/fx/plain_fx_types.h"

#include "fxfit/core/text.h"

namespace fxfit {

void PlainTypeReader::read_dimensions(json::Value& list, Dimensions& dimensions) {
  json::for_each_element(list, [&](json::Value& size) {
    std::optional<int64_t>& dimension = dimensions.emplace_back();
    if (!json::is_null(size)) dimension = json::integer(size);
  });
}

TypeId PlainTypeReader::take_type() {
  if (current_ != previous_) {
    previous_type_ = build();
    std::swap(current_, previous_);
  }
  current_.dtype.clear();
  current_.has_shape = false;
  current_.sizes.clear();
  current_.strides.clear();
  return previous_type_;
}

TypeId PlainTypeReader::build() {
  if (current_.dtype.empty() || !current_.has_shape) return {};
  const DType dtype = DType::from_torch_name(current_.dtype);
  if (!dtype.known()) fail("'{}' is not a PyTorch dtype", excerpt(current_.dtype));
  const auto expressions = [&](const Dimensions& dimensions) {
    std::vector<ExprId> ids;
    for (const auto& size : dimensions) ids.push_back(size ? builder_.integer(*size) : builder_.unknown_size());
    return ids;
  };
  return builder_.tensor_type(dtype, expressions(current_.sizes), expressions(current_.strides));
}

}  // namespace fxfit
