#include "read/bytes/zip_directory.h"

#include <algorithm>
#include <string_view>

#include "fxfit/core/error.h"

namespace fxfit {
namespace {

constexpr std::string_view kEndMark = "PK\5\6";
constexpr size_t kEndBytes = 22;
constexpr size_t kLocatorBytes = 20;

// Takes a record's fields in their order.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] size_t left() const { return rest_.size(); }

  std::string_view bytes(size_t count) {
    if (count > rest_.size()) fail("a record is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint64_t number(size_t width) {
    const std::string_view digits = bytes(width);
    uint64_t value = 0;
    for (size_t at = 0; at < width; ++at) value |= uint64_t{static_cast<uint8_t>(digits[at])} << (8 * at);
    return value;
  }

  Fields& skip(size_t count) {
    bytes(count);
    return *this;
  }

  Fields& expect(std::string_view mark) {
    if (bytes(mark.size()) != mark) fail("a record lacks its mark");
    return *this;
  }

 private:
  std::string_view rest_;
};

struct Extent {
  uint64_t size;
  uint64_t offset;
};

// Only a comment may follow it, which could hold the mark too.
uint64_t find_end_record(const InputBytes& input) {
  const size_t start = input.size() - std::min<size_t>(input.size(), kEndBytes + UINT16_MAX);
  const std::string_view tail = input.part(start, input.size()).view();
  for (size_t at = tail.size(); at > 0 && (at = tail.rfind(kEndMark, at - 1)) != std::string_view::npos;) {
    Fields end(tail.substr(at));
    if (end.left() < kEndBytes) continue;
    const uint64_t comment_size = end.skip(kEndBytes - 2).number(2);
    if (comment_size <= end.left()) return start + at;
  }
  fail("byte {}: the directory at the end of the zip archive is missing, so the file is probably cut short",
       input.size());
}

Extent find_directory(const InputBytes& input, uint64_t end_offset) {
  if (end_offset >= kLocatorBytes) {
    Fields locator(input.part(end_offset - kLocatorBytes, kLocatorBytes).view());
    if (locator.bytes(4) == "PK\6\7") {
      Fields wide_end(input.part(locator.skip(4).number(8), 56).view());
      return {.size = wide_end.expect("PK\6\6").skip(36).number(8), .offset = wide_end.number(8)};
    }
  }
  Fields end(input.part(end_offset, kEndBytes).view());
  return {.size = end.skip(12).number(4), .offset = end.number(4)};
}

// A figure that 32 bits cannot hold stands in the Zip64 field instead.
void widen(ZipEntry& entry, Fields extras) {
  constexpr uint64_t kZip64 = 1;
  while (extras.left() >= 4) {
    const uint64_t kind = extras.number(2);
    Fields extra(extras.bytes(extras.number(2)));
    for (uint64_t* figure : {&entry.size, &entry.packed_size, &entry.header_offset}) {
      if (kind == kZip64 && *figure == UINT32_MAX) *figure = extra.number(8);
    }
  }
}

ZipEntry read_entry(Fields& fields) {
  ZipEntry entry;
  entry.is_encrypted = (fields.expect("PK\1\2").skip(4).number(2) & 1) != 0;
  entry.method = fields.number(2);
  entry.checksum = fields.skip(4).number(4);
  entry.packed_size = fields.number(4);
  entry.size = fields.number(4);
  const uint64_t name_size = fields.number(2);
  const uint64_t extras_size = fields.number(2);
  const uint64_t comment_size = fields.number(2);
  entry.header_offset = fields.skip(8).number(4);
  entry.name = fields.bytes(name_size);
  widen(entry, Fields(fields.bytes(extras_size)));
  fields.skip(comment_size);
  return entry;
}

}  // namespace

std::vector<ZipEntry> read_zip_directory(const InputBytes& input) {
  const uint64_t end_offset = find_end_record(input);
  try {
    const auto [size, offset] = find_directory(input, end_offset);
    if (offset > end_offset || size > end_offset - offset) fail("it does not lie within the file");
    std::vector<ZipEntry> entries;
    for (Fields fields(input.part(offset, size).view()); fields.left() > 0;) entries.push_back(read_entry(fields));
    return entries;
  } catch (const Error& error) {
    fail("byte {}: the directory at the end of the zip archive is broken ({})", end_offset, error.what());
  }
}

uint64_t offset_of_contents(const InputBytes& input, const ZipEntry& entry) try {
  constexpr size_t kHeaderBytes = 30;
  Fields header(input.part(entry.header_offset, kHeaderBytes).view());
  const uint64_t name_size = header.expect("PK\3\4").skip(22).number(2);
  return entry.header_offset + kHeaderBytes + name_size + header.number(2);
} catch (const Error& error) {
  fail("it is damaged: its header at byte {} is broken ({})", entry.header_offset, error.what());
}

}  // namespace fxfit
