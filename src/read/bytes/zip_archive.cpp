#include "read/bytes/zip_archive.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"

namespace fxfit {

ZipArchive::ZipArchive(const InputBytes& input) : input_(input), entries_(read_zip_directory(input)) {
  by_name_.reserve(entries_.size());
  for (const ZipEntry& entry : entries_) by_name_.try_emplace(names_.emplace_back(entry.name), &entry);
}

uint64_t ZipArchive::size_of(const std::string& name) const { return contains(name) ? by_name_.at(name)->size : 0; }

void ZipArchive::read(const std::string& name, const std::function<void(PaddedText)>& visit) try {
  visit(checked_text(readable(name)));
} catch (const Error& error) {
  throw error.at(excerpt(name));
}

std::string ZipArchive::read_start(const std::string& name, size_t count) try {
  const ZipEntry& entry = readable(name);
  if (entry.method == ZipEntry::kDeflated) return inflate_up_to(entry, count);
  return std::string(input_.part(offset_of_contents(input_, entry), std::min<size_t>(count, entry.size)).view());
} catch (const Error& error) {
  throw error.at(excerpt(name));
}

const ZipEntry& ZipArchive::readable(const std::string& name) const {
  if (!contains(name)) fail("the archive has no such entry");
  const ZipEntry& entry = *by_name_.at(name);
  if (entry.is_encrypted) fail("it is encrypted");
  if (entry.method != ZipEntry::kStored && entry.method != ZipEntry::kDeflated) {
    fail("it is compressed by method {}, and PyTorch's archives are stored or deflated", entry.method);
  }
  return entry;
}

PaddedText ZipArchive::checked_text(const ZipEntry& entry) {
  if (entry.size > limits::kTextBytes) {
    fail("it inflates to {} bytes, past the limit of {}", entry.size, format_size(int64_t{limits::kTextBytes}));
  }
  // Asking for one byte more than the directory promises exposes a false size.
  const PaddedText text = entry.method == ZipEntry::kStored
                              ? view_stored(entry)
                              : PaddedText::of(copy_ = inflate_up_to(entry, entry.size + 1));
  const std::string_view bytes = text.view();
  if (bytes.size() > entry.size) fail("it inflates past the {} bytes that the archive's directory gives", entry.size);
  if (libdeflate_crc32(0, bytes.data(), bytes.size()) != entry.checksum) {
    fail("its checksum is wrong, so the archive is damaged or cut short; copy or export it again");
  }
  return text;
}

PaddedText ZipArchive::view_stored(const ZipEntry& entry) {
  const PaddedText with_next_byte = input_.part(offset_of_contents(input_, entry), entry.size + 1);
  if (with_next_byte.view().size() <= entry.size) fail("it lies past the end of the archive");
  // The "PK" of the next header will do for padding. A data descriptor may lack that mark.
  if (with_next_byte.view().ends_with('P')) return with_next_byte.substr(0, entry.size);
  return PaddedText::of(copy_.assign(with_next_byte.view().substr(0, entry.size)));
}

// Goes in steps, so that a false size in the directory takes no memory.
std::string ZipArchive::inflate_up_to(const ZipEntry& entry, size_t limit) const {
  constexpr size_t kStep = size_t{1} << 20;
  const uint64_t start = offset_of_contents(input_, entry);
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> ends_it(&stream, inflateEnd);
  std::string bytes;
  bytes.reserve(limit + PaddedText::kPadding);
  for (int status = Z_OK; status != Z_STREAM_END && stream.total_out < limit;) {
    const std::string_view packed =
        input_.part(start + stream.total_in, std::min<size_t>(kStep, entry.packed_size - stream.total_in)).view();
    bytes.resize(std::min<size_t>(stream.total_out + kStep, limit));
    stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream.avail_in = static_cast<uInt>(packed.size());
    stream.next_out = reinterpret_cast<Bytef*>(bytes.data()) + stream.total_out;
    stream.avail_out = static_cast<uInt>(bytes.size() - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) fail("it is damaged: its bytes do not inflate");
  }
  bytes.resize(stream.total_out);
  return bytes;
}

}  // namespace fxfit
