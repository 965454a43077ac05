#!/bin/bash
# Installs what is missing, builds, and runs the unit and end-to-end tests. Arguments go to ctest.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install_packages.sh build test
CMAKE_GENERATOR=Ninja cmake -S . -B build -DFXFIT_TESTS=ON
cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
ctest --preset release --parallel "$(nproc)" "$@"
