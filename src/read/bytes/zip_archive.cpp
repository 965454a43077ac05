#include "read/bytes/zip_archive.h"

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/core/units.h"

namespace fxfit {

// libzip does not say where an entry's bytes lie. Serving its reads ourselves shows that, which saves copying them.
zip_int64_t ZipArchive::serve(void* archive, void* data, zip_uint64_t length, zip_source_cmd_t command) {
  auto& self = *static_cast<ZipArchive*>(archive);
  switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ: return self.copy_out(static_cast<char*>(data), length);
    case ZIP_SOURCE_SEEK: {
      const auto offset =
          zip_source_seek_compute_offset(self.position_, self.input_.size(), data, length, &self.source_error_);
      if (offset < 0) return -1;
      self.position_ = static_cast<uint64_t>(offset);
      return 0;
    }
    case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(self.position_);
    case ZIP_SOURCE_STAT: {
      auto* status = static_cast<zip_stat_t*>(data);
      status->size = self.input_.size();
      status->valid |= ZIP_STAT_SIZE;
      return sizeof *status;
    }
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&self.source_error_, data, length);
    default: return 0;
  }
}

zip_int64_t ZipArchive::copy_out(char* data, uint64_t length) {
  try {
    const size_t count = input_.part(position_, length).view().copy(data, length);
    position_ += count;
    return static_cast<zip_int64_t>(count);
  } catch (const Error&) {  // It must not unwind through libzip.
    zip_error_set(&source_error_, ZIP_ER_READ, errno);
    return -1;
  }
}

ZipArchive::ZipArchive(const InputBytes& input) : input_(input) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_function_create(serve, this, &error);
  if (source == nullptr) throw std::bad_alloc();
  {
    // libzip calls mktime for each entry, which takes a lock inside libc that ThreadSanitizer cannot see.
    static std::mutex time_zone;
    const std::scoped_lock lock(time_zone);
    zip_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
  }
  if (!zip_) {
    zip_source_free(source);
    const std::string cause = zip_error_code_zip(&error) == ZIP_ER_NOZIP
                                  ? "is missing, so the file is probably cut short"
                                  : fmt::format("is broken ({})", zip_error_strerror(&error));
    zip_error_fini(&error);
    fail("byte {}: the directory at the end of the zip archive {}", input.size(), cause);
  }
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(zip_.get(), 0));
  for (zip_uint64_t index = 0; index < count; ++index) {
    if (const char* name = zip_get_name(zip_.get(), index, ZIP_FL_ENC_RAW)) names_.emplace_back(name);
  }
}

bool ZipArchive::contains(const std::string& name) const {
  return zip_name_locate(zip_.get(), name.c_str(), ZIP_FL_ENC_RAW) >= 0;
}

zip_stat_t ZipArchive::status_of(const std::string& name) const {
  zip_stat_t status;
  if (zip_stat(zip_.get(), name.c_str(), ZIP_FL_ENC_RAW, &status) != 0) fail("{}", zip_strerror(zip_.get()));
  return status;
}

uint64_t ZipArchive::size_of(const std::string& name) const { return contains(name) ? status_of(name).size : 0; }

PaddedText ZipArchive::read(const std::string& name) {
  const zip_stat_t status = status_of(name);
  if (status.size > limits::kTextBytes) {
    fail("it inflates to {} bytes, past the limit of {}", status.size, format_size(int64_t{limits::kTextBytes}));
  }
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(zip_.get(), status.index, 0),
                                                                 zip_fclose);
  if (!entry) fail("cannot open it: {}", zip_strerror(zip_.get()));
  if (status.comp_method != ZIP_CM_STORE || status.size < 2) return inflate(entry.get(), status.size);

  char first_byte = 0;
  if (zip_fread(entry.get(), &first_byte, 1) != 1 || position_ + status.size > input_.size()) {
    fail("it lies past the end of the archive");
  }
  const PaddedText with_next_byte = input_.part(position_ - 1, status.size + 1);
  // A header follows, which starts with "PK", or else a data descriptor without that mark.
  if (with_next_byte.view().ends_with('P')) return with_next_byte.substr(0, status.size);
  return PaddedText::of(inflated_.assign(with_next_byte.view().substr(0, status.size)));
}

PaddedText ZipArchive::inflate(zip_file_t* entry, uint64_t size) {
  constexpr size_t kChunk = size_t{1} << 20;
  inflated_.clear();
  inflated_.reserve(size + PaddedText::kPadding);
  // Asking for one byte more than the directory promises has libzip check the sum, and exposes a false size.
  while (inflated_.size() <= size) {
    const size_t filled = inflated_.size();
    inflated_.resize(std::min<size_t>(filled + kChunk, size + 1));
    const zip_int64_t count = zip_fread(entry, inflated_.data() + filled, inflated_.size() - filled);
    if (count < 0) fail("cannot inflate it: {}", zip_file_strerror(entry));
    inflated_.resize(filled + static_cast<size_t>(count));
    if (count == 0) return PaddedText::of(inflated_);
  }
  fail("it inflates past the {} bytes that the archive's directory gives", size);
}

}  // namespace fxfit
