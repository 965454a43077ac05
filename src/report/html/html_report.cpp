#include "fxfit/report/html_report.h"

#include <absl/strings/escaping.h>
#include <libdeflate.h>

#include <memory>
#include <new>

#include "fxfit/core/embedded.h"
#include "fxfit/report/json_report.h"

namespace fxfit {
namespace {

// A chart has no more pixels than this, and nobody reads more rows.
constexpr size_t kMostItems = 1500;
constexpr int kCompressionLevel = 6;

// Thousands of like subgraphs shrink fortyfold, and base64 holds nothing that could end a script element.
std::string packed_report(const Report& report) {
  std::string json;
  Sink sink([&](std::string_view chunk) { json += chunk; });
  write_json_report(report, sink, kMostItems);
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(kCompressionLevel), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  std::string packed(libdeflate_gzip_compress_bound(compressor.get(), json.size()), '\0');
  packed.resize(libdeflate_gzip_compress(compressor.get(), json.data(), json.size(), packed.data(), packed.size()));
  return absl::Base64Escape(packed);
}

}  // namespace

// The template names each part between double braces.
void write_html_report(const Report& report, Sink& sink) {
  std::string_view rest = embedded_file("page.html");
  for (size_t open = 0; (open = rest.find("{{")) != std::string_view::npos;) {
    const size_t close = rest.find("}}", open);
    sink.write(rest.substr(0, open));
    const std::string_view name = rest.substr(open + 2, close - open - 2);
    if (name == "report") {
      sink.write(packed_report(report));
    } else {
      sink.write(name == "verdict" ? spelling(report.verdict) : embedded_file(name));
    }
    rest.remove_prefix(close + 2);
  }
  sink.write(rest);
  sink.flush();
}

}  // namespace fxfit
