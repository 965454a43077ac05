find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)

# ONNX's package file uses Protobuf's targets without looking for them.
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

# Debian's CMake package for libzip names programs that it does not install.
find_package(PkgConfig REQUIRED)
pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)

find_file(FXFIT_CHART_LIBRARY chart.min.js REQUIRED NO_CMAKE_FIND_ROOT_PATH
          PATHS /usr/share/javascript/chart.js ${PROJECT_SOURCE_DIR}/node_modules/chart.js/dist
          DOC "chart.min.js, from Debian's libjs-chart.js or from `npm install chart.js@3.9.1`")
