#include "read/bytes/zip_source.h"

#include <cerrno>
#include <exception>

namespace fxfit {

zip_int64_t ZipSource::serve(void* source, void* data, zip_uint64_t length, zip_source_cmd_t command) {
  auto& [input, position, error] = *static_cast<ZipSource*>(source);
  switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(position);
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&error, data, length);
    case ZIP_SOURCE_STAT:
      static_cast<zip_stat_t*>(data)->size = input.size();
      static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
      return sizeof(zip_stat_t);
    case ZIP_SOURCE_SEEK: {
      const zip_int64_t offset = zip_source_seek_compute_offset(position, input.size(), data, length, &error);
      if (offset < 0) return -1;
      position = static_cast<uint64_t>(offset);
      return 0;
    }
    case ZIP_SOURCE_READ:
      try {
        const size_t count = input.part(position, length).view().copy(static_cast<char*>(data), length);
        position += count;
        return static_cast<zip_int64_t>(count);
      } catch (const std::exception&) {  // It must not unwind through libzip.
        zip_error_set(&error, ZIP_ER_READ, errno);
        return -1;
      }
    default: return 0;
  }
}

}  // namespace fxfit
