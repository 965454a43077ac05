#pragma once

#include <zip.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/read/input_bytes.h"

namespace fxfit {

// A zip file, whose input must outlive it. Throws Error if it is broken.
class ZipArchive {
 public:
  explicit ZipArchive(const InputBytes& input);
  ZipArchive(const ZipArchive&) = delete;
  ZipArchive& operator=(const ZipArchive&) = delete;
  ~ZipArchive() = default;

  [[nodiscard]] const std::vector<std::string_view>& names() const { return names_; }
  [[nodiscard]] bool contains(const std::string& name) const;
  [[nodiscard]] uint64_t size_of(const std::string& name) const;

  // Lasts until the next call. A stored entry is a view of the archive's own bytes, and any other is inflated.
  PaddedText read(const std::string& name);

 private:
  static zip_int64_t serve(void* archive, void* data, zip_uint64_t length, zip_source_cmd_t command);
  zip_int64_t copy_out(char* data, uint64_t length);
  [[nodiscard]] zip_stat_t status_of(const std::string& name) const;
  PaddedText inflate(zip_file_t* entry, uint64_t size);

  const InputBytes& input_;
  uint64_t position_ = 0;  // Where libzip reads next.
  zip_error_t source_error_{};
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_{nullptr, zip_discard};
  std::vector<std::string_view> names_;
  std::string inflated_;
};

}  // namespace fxfit
