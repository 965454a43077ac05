#!/bin/bash
# Installs the missing Debian packages of the given jobs in debian-packages.txt: install_packages.sh build test
set -euo pipefail

if ! command -v apt-get >/dev/null; then
  echo "This system has no apt-get, so nothing is installed. docs/install.md shows how to use conda instead." >&2
  exit 0
fi

missing=()
for job in "$@"; do
  packages=$(awk -v job="$job" '$1 == job { $1 = ""; print }' "$(dirname "$0")/debian-packages.txt")
  if [[ -z $packages ]]; then
    echo "debian-packages.txt has no job '$job'." >&2
    exit 2
  fi
  for package in $packages; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
done
((${#missing[@]})) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "There is no sudo. Use conda (docs/install.md), or run as root: apt-get install ${missing[*]}" >&2
    exit 2
  fi
  as_root=(sudo "${as_root[@]}")
fi

echo "Installing ${missing[*]}"
# One unreachable repository fails the update, though the others may have all that is needed.
"${as_root[@]}" apt-get update -qq || true
"${as_root[@]}" apt-get install -qq --no-install-recommends "${missing[@]}"
