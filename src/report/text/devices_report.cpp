#include "fxfit/core/devices.h"
#include "fxfit/core/units.h"
#include "fxfit/report/json_writer.h"
#include "fxfit/report/text_report.h"
#include "report/output/table.h"

namespace fxfit {

void write_devices_text(Sink& sink) {
  Table table{{{"device"}, {"memory", Align::kRight}, {"bytes", Align::kRight}}};
  for (const Device& device : device_presets()) {
    table.rows.push_back({device.name, format_size(device.memory_bytes), format_count(device.memory_bytes)});
  }
  write_table(table, /*colour=*/false, sink, /*indent=*/0);
  sink.write("\nEach size is what PyTorch reports, which is less than the figure on the box.\n");
  sink.flush();
}

void write_devices_json(Sink& sink) {
  JsonWriter json(sink);
  const auto write_device = [&](const Device& device) {
    json.member("name", device.name);
    json.member("memory_bytes", device.memory_bytes);
  };
  json.object([&] {
    json.member("report_version", kReportVersion);
    json.key("devices").objects(device_presets(), write_device, JsonWriter::Layout::kInline);
  });
  json.finish();
}

}  // namespace fxfit
