#include "fxfit/read/input_bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/core/units.h"

namespace fxfit {
namespace {

[[noreturn]] void fail_to(std::string_view action) {
  fail("cannot {} it: {}", action, std::generic_category().message(errno));
}

struct Descriptor {
  int number;
  ~Descriptor() { close(number); }
};

}  // namespace

InputBytes::InputBytes(const std::string& path) {
  const int number = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (number < 0) fail_to("open");
  const Descriptor file{number};
  struct stat status {};
  if (fstat(file.number, &status) != 0) fail_to("read");
  try {
    if (S_ISREG(status.st_mode) && status.st_size > 0 && lseek(file.number, 0, SEEK_CUR) == 0) {
      map_file(file.number, static_cast<size_t>(status.st_size));
    } else {
      read_stream(file.number);
    }
  } catch (const Error&) {
    munmap(data_, mapped_bytes_);
    throw;
  }
}

InputBytes::~InputBytes() { munmap(data_, mapped_bytes_); }

void InputBytes::map_file(int descriptor, size_t size) {
  // The file goes over the start of a blank mapping, whose end is the padding.
  void* blank = mmap(nullptr, size + PaddedText::kPadding, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (blank == MAP_FAILED) fail_to("map");
  data_ = static_cast<char*>(blank);
  mapped_bytes_ = size + PaddedText::kPadding;
  if (mmap(blank, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == MAP_FAILED) fail_to("map");
  size_ = size;
}

void InputBytes::read_stream(int descriptor) {
  constexpr size_t kChunk = size_t{1} << 20;
  while (true) {
    if (size_ + kChunk + PaddedText::kPadding > mapped_bytes_) grow_mapping(size_ + size_ / 4 + 2 * kChunk);
    const ssize_t count = read(descriptor, data_ + size_, kChunk);
    if (count == 0) return;
    if (count < 0) fail_to("read");
    size_ += static_cast<size_t>(count);
    if (size_ > limits::kTextBytes) {
      fail("a pipe may bring at most {}; name the file instead", format_size(int64_t{limits::kTextBytes}));
    }
  }
}

// Remapping moves no bytes, so a stream is never held twice.
void InputBytes::grow_mapping(size_t bytes) {
  void* grown = data_ == nullptr ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                 : mremap(data_, mapped_bytes_, bytes, MREMAP_MAYMOVE);
  if (grown == MAP_FAILED) fail_to("find memory for");
  data_ = static_cast<char*>(grown);
  mapped_bytes_ = bytes;
}

}  // namespace fxfit
