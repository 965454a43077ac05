#include "read/onnx/proto/wire.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>
#include <optional>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "read/onnx/proto/looks_like_onnx.h"

namespace fxfit::onnx_reader {
namespace {

using Model = onnx::ModelProto;
using Tensor = onnx::TensorProto;

// Enough for any list of sizes, axes or pads, which shape inference reads.
constexpr size_t kKeptTensorBytes = 2048;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  int number = 0;
  WireType type = kVarint;
  uint64_t varint = 0;
  size_t header_bytes = 0;  // The tag, and a varint's value or a delimited field's length.
  uint64_t content_bytes = 0;
};

// Empty if the bytes do not start with a field's header. Its contents may reach past their end.
std::optional<Field> field_at(std::string_view bytes) {
  constexpr size_t kLongestHeader = 20;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(std::min(bytes.size(), kLongestHeader)));
  const uint32_t tag = input.ReadTag();
  Field field{.number = static_cast<int>(tag >> 3), .type = static_cast<WireType>(tag & 7)};
  if (field.number == 0) return std::nullopt;
  switch (field.type) {
    case kVarint:
      if (!input.ReadVarint64(&field.varint)) return std::nullopt;
      break;
    case kDelimited:
      if (!input.ReadVarint64(&field.content_bytes)) return std::nullopt;
      break;
    case kFixed64: field.content_bytes = 8; break;
    case kFixed32: field.content_bytes = 4; break;
    default: return std::nullopt;
  }
  field.header_bytes = static_cast<size_t>(input.CurrentPosition());
  return field;
}

// A varint of fixed width, so that a length can be filled in after its contents.
std::array<char, 5> padded_varint(size_t value) {
  std::array<char, 5> bytes{};
  for (size_t at = 0; at < bytes.size(); ++at, value >>= 7) {
    bytes[at] = static_cast<char>((value & 0x7f) | (at + 1 < bytes.size() ? 0x80 : 0));
  }
  return bytes;
}

// Returns where its contents start, for close_field().
size_t open_field(std::string& out, int number) {
  const auto tag = padded_varint(static_cast<size_t>(number) << 3 | kDelimited);
  out.append(tag.data(), tag.size()).append(tag.size(), '\0');
  return out.size();
}

void close_field(std::string& out, size_t start) {
  const auto length = padded_varint(out.size() - start);
  std::copy(length.begin(), length.end(), out.data() + start - length.size());
}

// The messages on the way from a model to its tensors.
enum class Message : uint8_t { kModel, kFunction, kGraph, kNode, kAttribute, kSparseTensor, kTensor };

struct Child {
  Message parent;
  int number;
  Message kind;
};

constexpr auto kChildren = std::to_array<Child>({
    {Message::kModel, Model::kGraphFieldNumber, Message::kGraph},
    {Message::kModel, Model::kFunctionsFieldNumber, Message::kFunction},
    {Message::kFunction, onnx::FunctionProto::kNodeFieldNumber, Message::kNode},
    {Message::kFunction, kFunctionDefaults, Message::kAttribute},
    {Message::kGraph, onnx::GraphProto::kNodeFieldNumber, Message::kNode},
    {Message::kGraph, onnx::GraphProto::kInitializerFieldNumber, Message::kTensor},
    {Message::kGraph, onnx::GraphProto::kSparseInitializerFieldNumber, Message::kSparseTensor},
    {Message::kNode, onnx::NodeProto::kAttributeFieldNumber, Message::kAttribute},
    {Message::kAttribute, onnx::AttributeProto::kTFieldNumber, Message::kTensor},
    {Message::kAttribute, onnx::AttributeProto::kTensorsFieldNumber, Message::kTensor},
    {Message::kAttribute, onnx::AttributeProto::kGFieldNumber, Message::kGraph},
    {Message::kAttribute, onnx::AttributeProto::kGraphsFieldNumber, Message::kGraph},
    {Message::kAttribute, onnx::AttributeProto::kSparseTensorFieldNumber, Message::kSparseTensor},
    {Message::kAttribute, onnx::AttributeProto::kSparseTensorsFieldNumber, Message::kSparseTensor},
    {Message::kSparseTensor, onnx::SparseTensorProto::kValuesFieldNumber, Message::kTensor},
    {Message::kSparseTensor, onnx::SparseTensorProto::kIndicesFieldNumber, Message::kTensor},
});

bool is_dropped(Message kind, size_t message_bytes, int number) {
  if (kind == Message::kModel) return number == Model::kTrainingInfoFieldNumber;
  return kind == Message::kTensor && message_bytes > kKeptTensorBytes && number != Tensor::kDimsFieldNumber &&
         number != Tensor::kDataTypeFieldNumber && number != Tensor::kNameFieldNumber;
}

// Copies a model field by field, leaving out the data of large tensors.
class WeightRemover {
 public:
  explicit WeightRemover(std::string_view file) : file_(file) { copy(file, Message::kModel, 0); }

  [[nodiscard]] const std::string& result() const { return out_; }

 private:
  void copy(std::string_view message, Message kind, size_t depth) {
    if (kind == Message::kGraph && depth++ > limits::kGraphNesting) {
      fail("byte {}: graphs are nested more than {} deep", offset_of(message), limits::kGraphNesting);
    }
    for (std::string_view rest = message; !rest.empty();) {
      const Field field = whole_field_at(rest, kind);
      const std::string_view bytes = rest.substr(0, field.header_bytes + field.content_bytes);
      rest.remove_prefix(bytes.size());
      const auto* child = std::ranges::find_if(
          kChildren, [&](const Child& entry) { return entry.parent == kind && entry.number == field.number; });
      if (child != kChildren.end() && field.type == kDelimited) {
        const size_t start = open_field(out_, field.number);
        copy(bytes.substr(field.header_bytes), child->kind, depth);
        close_field(out_, start);
      } else if (!is_dropped(kind, message.size(), field.number)) {
        if (out_.size() + bytes.size() > limits::kTextBytes) {
          fail("byte {}: apart from its weights, the model is over {} bytes", offset_of(bytes), limits::kTextBytes);
        }
        out_.append(bytes);
      }
    }
  }

  [[nodiscard]] Field whole_field_at(std::string_view rest, Message kind) const {
    const std::optional<Field> field = field_at(rest);
    if (field && field->content_bytes <= rest.size() - field->header_bytes) return *field;
    if (field && kind == Message::kModel) {
      fail("byte {}: the ONNX file is cut short: a field of {} bytes starts here, and {} are left", offset_of(rest),
           field->content_bytes, rest.size() - field->header_bytes);
    }
    fail("byte {}: the ONNX file is damaged or cut short: no whole field starts here", offset_of(rest));
  }

  [[nodiscard]] size_t offset_of(std::string_view part) const {
    return static_cast<size_t>(part.data() - file_.data());
  }

  std::string_view file_;
  std::string out_;
};

bool is_model_field(const Field& field) {
  if (field.number == Model::kIrVersionFieldNumber || field.number == Model::kModelVersionFieldNumber) {
    return field.type == kVarint;
  }
  return field.type == kDelimited &&
         (field.number <= Model::kOpsetImportFieldNumber || field.number == Model::kMetadataPropsFieldNumber ||
          field.number == Model::kFunctionsFieldNumber);
}

}  // namespace

void parse_without_weights(std::string_view bytes, onnx::ModelProto& model) {
  if (!model.ParseFromString(WeightRemover(bytes).result())) {
    fail("the ONNX file is damaged: protobuf cannot parse one of its types, attributes or tensors");
  }
}

std::vector<std::string> fields_numbered(const google::protobuf::MessageLite& message, int number) {
  const std::string bytes = message.SerializeAsString();
  std::vector<std::string> found;
  std::string_view rest = bytes;
  while (const std::optional<Field> field = field_at(rest)) {
    rest.remove_prefix(field->header_bytes);
    if (field->number == number && field->type == kDelimited) found.emplace_back(rest.substr(0, field->content_bytes));
    rest.remove_prefix(field->content_bytes);
  }
  return found;
}

void append_field(google::protobuf::MessageLite& message, int number, std::string_view contents) {
  std::string bytes;
  const size_t start = open_field(bytes, number);
  close_field(bytes.append(contents), start);
  if (!message.MergeFromString(bytes)) fail("its field {} is damaged", number);
}

}  // namespace fxfit::onnx_reader

namespace fxfit {

// A model opens with its small IR version, and a tensor with its dims, which look alike. The fields after tell them
// apart.
bool looks_like_onnx(std::string_view bytes) {
  using onnx_reader::Field, onnx_reader::Model;
  constexpr uint64_t kHighestIrVersion = 64;
  constexpr int kFieldsTried = 8;
  const std::optional<Field> version = onnx_reader::field_at(bytes);
  if (!version || version->number != Model::kIrVersionFieldNumber || version->varint == 0 ||
      version->varint > kHighestIrVersion) {
    return false;
  }
  bytes.remove_prefix(version->header_bytes);
  for (int tried = 0; tried < kFieldsTried; ++tried) {
    const std::optional<Field> field = onnx_reader::field_at(bytes);
    if (!field) return bytes.size() <= sizeof(uint32_t);  // Cut within a header.
    if (!onnx_reader::is_model_field(*field) || field->number == Model::kIrVersionFieldNumber) return false;
    bytes.remove_prefix(field->header_bytes);
    if (field->number == Model::kGraphFieldNumber || field->content_bytes >= bytes.size()) break;
    bytes.remove_prefix(field->content_bytes);
  }
  return true;
}

}  // namespace fxfit
