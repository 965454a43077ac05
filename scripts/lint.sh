#!/bin/bash
# Runs every linter. With an argument, clang-tidy reads only the units whose paths match that pattern.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install_packages.sh build test lint
python_tools=$(scripts/conda_tools.sh torch)
clang_tools=$(scripts/conda_tools.sh tidy)
tidy_pattern=${1:-.}

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }
check_format() { files '*.cpp' '*.h' | xargs -0 clang-format --dry-run --Werror; }
check_shell() { files '*.sh' .ci/run | xargs -0 shellcheck; }
check_python() { "$python_tools/ruff" check && "$python_tools/ruff" format --check; }
check_types() { "$python_tools/mypy"; }

# One for each folder of src/, and one for each other file.
units() { sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build-lint/compile_commands.json | sort -u | grep -v /embedded.cpp | grep -E "$tidy_pattern"; }

# The build is only configured, for its compile commands. Clang cannot read GCC's precompiled headers.
check_tidy() {
  cmake -S . -B build-lint -G Ninja --log-level=WARNING -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON -DFXFIT_TESTS=ON \
    -DFXFIT_BENCHMARKS=ON &&
    units | xargs -d '\n' -n 1 -P "$(nproc)" "$clang_tools/clang-tidy" -p build-lint --quiet
}

failed=()
for check in check_format check_shell check_python check_types check_tidy; do
  "$check" || failed+=("$check")
done
if ((${#failed[@]})); then
  echo "Failed: ${failed[*]}" >&2
  exit 1
fi
