#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fxfit/model/graph_builder.h"
#include "read/json/json.h"

namespace fxfit {

// Reads the "dtype", "shape" and "stride" that plain FX values and weights share, a member at a time.
class PlainTypeReader {
 public:
  explicit PlainTypeReader(GraphBuilder& builder) : builder_(builder) {}

  void read_member(std::string_view key, json::Value& value) {
    if (key == "dtype" && !json::is_null(value)) {
      current_.dtype = json::string(value);
    } else if (key == "shape" && !json::is_null(value)) {
      current_.has_shape = true;
      read_dimensions(value, current_.sizes);
    } else if (key == "stride" && !json::is_null(value)) {
      read_dimensions(value, current_.strides);
    }
  }

  // The type of the members read since the last call. None if its dtype or shape is missing.
  TypeId take_type();

 private:
  using Dimensions = std::vector<std::optional<int64_t>>;

  struct Members {
    std::string dtype;
    bool has_shape = false;
    Dimensions sizes;
    Dimensions strides;

    bool operator==(const Members&) const = default;
  };

  static void read_dimensions(json::Value& list, Dimensions& dimensions);
  TypeId build();

  GraphBuilder& builder_;
  Members current_;
  Members previous_;  // Neighbours mostly have the same type.
  TypeId previous_type_;
};

}  // namespace fxfit
