// Replays lines of "BLOCK BYTES" (negative when freed) through fxfit's allocator: replay caching|expandable CAPACITY...
// For each capacity it prints the peak of reserved bytes, or the event that runs out of memory; then the safe capacity.
#include <cstdint>
#include <iostream>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/device/allocator.h"
#include "analysis/device/capacity_search.h"
#include "analysis/device/recording.h"

int main(int argc, char** argv) {
  using namespace fxfit;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const AllocatorKind kind{.expandable = arguments.at(0) == "expandable"};
  DeviceRecording recording;
  {
    Events events({&recording});
    std::unordered_map<int64_t, Buffer> buffers;
    for (int64_t block = 0, bytes = 0; std::cin >> block >> bytes;) {
      buffers[block] = bytes > 0 ? events.allocate({Bytes(bytes)}) : Buffer();
    }
  }
  for (size_t index = 1; index < arguments.size(); ++index) {
    CachingAllocator allocator(kind, recording, std::stoll(arguments[index]));
    const size_t done = allocator.run(recording.steps());
    if (done < recording.steps().size()) {
      std::cout << "out of memory at event " << done << '\n';
    } else {
      std::cout << allocator.peak_reserved() << '\n';
    }
  }
  CapacitySearch search(kind, recording);
  search.descend();
  std::cout << search.safe_capacity() << (search.is_exact() ? " exactly\n" : " at most\n");
}
