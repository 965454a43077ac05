#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "read/bytes/zip_source.h"

namespace fxfit {

// The entries of a zip file, by name. The input must outlive it. Throws Error for any damage that it meets.
class ZipArchive {
 public:
  explicit ZipArchive(const InputBytes& input);
  ZipArchive(const ZipArchive&) = delete;  // libzip points at the source.
  ZipArchive& operator=(const ZipArchive&) = delete;
  ~ZipArchive() = default;

  [[nodiscard]] const std::vector<std::string_view>& names() const { return names_; }
  [[nodiscard]] bool contains(const std::string& name) const;
  [[nodiscard]] uint64_t size_of(const std::string& name) const;  // 0 if it is absent.

  // Calls visit with an entry that has passed its checksum. A stored one is a view of the archive's own bytes. It
  // lasts until the archive is next read. Errors, the visitor's too, get the entry's name.
  void read(const std::string& name, const std::function<void(PaddedText)>& visit);
  // At most `count` bytes from the start of an entry of any size, unchecked.
  std::string read_start(const std::string& name, size_t count);

 private:
  using Entry = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

  PaddedText checked_text(const std::string& name);
  Entry open(const std::string& name);
  [[nodiscard]] zip_stat_t status_of(const std::string& name) const;
  PaddedText view_stored(const Entry& entry, size_t size);

  ZipSource source_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_{nullptr, zip_discard};
  std::vector<std::string_view> names_;
  std::string copy_;
};

}  // namespace fxfit
