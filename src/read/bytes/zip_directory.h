#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fxfit/read/input_bytes.h"

// The records of PKWARE's APPNOTE.TXT, section 4.3. No library on Debian 12 will do: libzip loads libcrypto, which
// takes longer than a small check, and minizip misreads archives over 4 GiB.
namespace fxfit {

// An entry, as the directory at the end of an archive describes it.
struct ZipEntry {
  static constexpr uint64_t kStored = 0;
  static constexpr uint64_t kDeflated = 8;

  std::string name;
  bool is_encrypted = false;
  uint64_t method = kStored;
  uint64_t checksum = 0;
  uint64_t packed_size = 0;
  uint64_t size = 0;
  uint64_t header_offset = 0;
};

// Both throw Error for a record that is missing or does not fit the file.
std::vector<ZipEntry> read_zip_directory(const InputBytes& input);
uint64_t offset_of_contents(const InputBytes& input, const ZipEntry& entry);

}  // namespace fxfit
