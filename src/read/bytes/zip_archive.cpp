#include "read/bytes/zip_archive.h"

#include <libdeflate.h>

#include <algorithm>
#include <mutex>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"

namespace fxfit {
namespace {

// Grows in steps, so that a false size in the directory takes no memory.
std::string read_up_to(zip_file_t* entry, size_t limit) {
  constexpr size_t kStep = size_t{1} << 20;
  std::string bytes;
  bytes.reserve(limit + PaddedText::kPadding);
  for (zip_int64_t count = 1; count > 0 && bytes.size() < limit;) {
    const size_t filled = bytes.size();
    bytes.resize(std::min(filled + kStep, limit));
    count = zip_fread(entry, bytes.data() + filled, bytes.size() - filled);
    if (count < 0) fail("it is damaged: {}", zip_file_strerror(entry));
    bytes.resize(filled + static_cast<size_t>(count));
  }
  return bytes;
}

}  // namespace

ZipArchive::ZipArchive(const InputBytes& input) : source_{input} {
  zip_source_t* source = zip_source_function_create(ZipSource::serve, &source_, nullptr);
  if (source == nullptr) throw std::bad_alloc();
  // libzip calls mktime for each entry, which takes a lock inside libc that ThreadSanitizer cannot see.
  static std::mutex time_zone;
  const std::scoped_lock lock(time_zone);
  zip_error_t error{};
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> frees_its_text(&error, zip_error_fini);
  zip_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
  if (!zip_) {
    zip_source_free(source);
    fail("byte {}: the directory at the end of the zip archive is {}", input.size(),
         zip_error_code_zip(&error) == ZIP_ER_NOZIP ? "missing, so the file is probably cut short"
                                                    : fmt::format("broken ({})", zip_error_strerror(&error)));
  }
  while (const char* name = zip_get_name(zip_.get(), names_.size(), ZIP_FL_ENC_RAW)) names_.emplace_back(name);
}

bool ZipArchive::contains(const std::string& name) const {
  return zip_name_locate(zip_.get(), name.c_str(), ZIP_FL_ENC_RAW) >= 0;
}

uint64_t ZipArchive::size_of(const std::string& name) const { return contains(name) ? status_of(name).size : 0; }

void ZipArchive::read(const std::string& name, const std::function<void(PaddedText)>& visit) try {
  visit(checked_text(name));
} catch (const Error& error) {
  throw error.at(excerpt(name));
}

std::string ZipArchive::read_start(const std::string& name, size_t count) try {
  return read_up_to(open(name).get(), count);
} catch (const Error& error) {
  throw error.at(excerpt(name));
}

PaddedText ZipArchive::checked_text(const std::string& name) {
  const zip_stat_t status = status_of(name);
  if (status.size > limits::kTextBytes) {
    fail("it inflates to {} bytes, past the limit of {}", status.size, format_size(int64_t{limits::kTextBytes}));
  }
  if (status.comp_method == ZIP_CM_STORE && status.size > 1) {
    const PaddedText text = view_stored(open(name), status.size);
    if (libdeflate_crc32(0, text.view().data(), text.view().size()) == status.crc) return text;
    fail("its checksum is wrong, so the archive is damaged or cut short; copy or export it again");
  }
  // Asking for one byte more than the directory promises has libzip check the sum, and exposes a false size.
  copy_ = read_up_to(open(name).get(), status.size + 1);
  if (copy_.size() > status.size) fail("it inflates past the {} bytes that the archive's directory gives", status.size);
  return PaddedText::of(copy_);
}

ZipArchive::Entry ZipArchive::open(const std::string& name) {
  Entry entry(zip_fopen(zip_.get(), name.c_str(), ZIP_FL_ENC_RAW), zip_fclose);
  if (!entry) fail("cannot open it: {}", zip_strerror(zip_.get()));
  return entry;
}

zip_stat_t ZipArchive::status_of(const std::string& name) const {
  zip_stat_t status;
  if (zip_stat(zip_.get(), name.c_str(), ZIP_FL_ENC_RAW, &status) != 0) fail("{}", zip_strerror(zip_.get()));
  return status;
}

PaddedText ZipArchive::view_stored(const Entry& entry, size_t size) {
  read_up_to(entry.get(), 1);  // Leaves the source one byte into the entry.
  const PaddedText with_next_byte = source_.input.part(source_.position - 1, size + 1);
  if (with_next_byte.view().size() <= size) fail("it lies past the end of the archive");
  // The "PK" of the next header will do for padding. A data descriptor may lack that mark.
  if (with_next_byte.view().ends_with('P')) return with_next_byte.substr(0, size);
  return PaddedText::of(copy_.assign(with_next_byte.view().substr(0, size)));
}

}  // namespace fxfit
