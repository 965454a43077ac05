#include "analysis/calibration/fields/tables.h"

#include "fxfit/core/embedded.h"
#include "fxfit/core/text.h"

namespace fxfit {

std::vector<TableRow> table_rows(std::string_view file_name) {
  std::vector<TableRow> rows;
  for (const std::string_view line : split(embedded_file(file_name), '\n')) {
    if (!line.empty() && !line.starts_with('#')) rows.push_back(split(line, '\t'));
  }
  return rows;
}

}  // namespace fxfit
