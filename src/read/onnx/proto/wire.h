#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <string_view>
#include <vector>

// What protobuf's own parser cannot do: pass over tensor data, and reach fields that an older libonnx does not declare.
namespace fxfit::onnx_reader {

// Fields that libonnx 1.12 lacks.
inline constexpr int kNodeOverload = 8;
inline constexpr int kNodeMetadata = 9;
inline constexpr int kFunctionDefaults = 11;
inline constexpr int kFunctionValueInfo = 12;
inline constexpr int kFunctionOverload = 13;

// Large tensors keep their names, types and dims, and lose their data.
void parse_without_weights(std::string_view bytes, onnx::ModelProto& model);

// The contents of each string or message field of this number, whether the library declares it or not.
std::vector<std::string> fields_numbered(const google::protobuf::MessageLite& message, int number);
void append_field(google::protobuf::MessageLite& message, int number, std::string_view contents);

inline bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

}  // namespace fxfit::onnx_reader
