// bare_parse FILE: prints the seconds that a new simdjson parser takes over a file that is already in memory.
#include <simdjson.h>

#include <chrono>
#include <cstdio>

int main(int argc, char** argv) {
  simdjson::padded_string text;
  if (argc != 2 || simdjson::padded_string::load(argv[1]).get(text) != simdjson::SUCCESS) {
    std::fputs("usage: bare_parse READABLE_FILE\n", stderr);
    return 2;
  }
  const auto start = std::chrono::steady_clock::now();
  simdjson::dom::parser parser;
  const simdjson::error_code error = parser.parse(text).error();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (error != simdjson::SUCCESS) {
    std::fprintf(stderr, "%s: %s\n", argv[1], simdjson::error_message(error));
    return 2;
  }
  std::printf("%.9f\n", elapsed.count());
}
