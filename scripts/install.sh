#!/bin/sh
# Installs the hlx binary of a release, after checking it against the release's SHA256SUMS.
#
# Usage: sh install.sh [FOLDER]
# FOLDER is /usr/local/bin for root, and ~/.local/bin for anyone else. HLX_RELEASE_URL names another release or a mirror.
# It exits 44 if the release has no binary for this machine, and 1 for any other failure.
set -eu

fail() {
  echo "install.sh: $1" >&2
  exit "${2:-1}"
}

platform() {
  case $(uname -m) in
    x86_64 | amd64) cpu=x64 ;;
    aarch64 | arm64) cpu=arm64 ;;
    *) fail "There is no build for $(uname -m). A Raspberry Pi needs a 64-bit system." 44 ;;
  esac
  case $(uname -s) in
    Darwin) echo "darwin-$cpu" ;;
    Linux) if ldd --version 2>&1 | grep -qi musl; then echo "linux-$cpu-musl"; else echo "linux-$cpu"; fi ;;
    *) fail "This script is for Linux and macOS. On Windows, unpack hlx-windows-x64.exe.gz yourself." 44 ;;
  esac
}

download() {
  status=$(curl --silent --show-error --location --retry 3 --output "$scratch/$1" --write-out '%{http_code}' "$release/$1") ||
    fail "Cannot download $release/$1."
  [ "$status" != 404 ] || fail "There is no $release/$1." 44
  [ "$status" = 200 ] || fail "The server answered $status for $release/$1."
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# Nothing runs until the last line, so a script that was cut short in its download does nothing.
main() {
  # `npm run release` writes the release's own address in here.
  release=${HLX_RELEASE_URL:-@RELEASE_URL@}
  case $release in
    http://* | https://*) release=${release%/} ;;
    *) fail "Set HLX_RELEASE_URL to the address under which the release's files are." ;;
  esac
  command -v curl >/dev/null || fail "curl is needed."
  if [ "$(id -u)" = 0 ]; then folder=${1:-/usr/local/bin}; else folder=${1:-$HOME/.local/bin}; fi
  [ ! -d "$folder/hlx" ] || fail "$folder/hlx is a folder. Name another place for the binary."
  archive=hlx-$(platform).gz

  # The binary is unpacked beside its place, so that one rename replaces an hlx that cron may be running.
  mkdir -p "$folder" && scratch=$(mktemp -d "$folder/.hlx.XXXXXX") || fail "Cannot write to $folder. Name another folder."
  trap 'rm -rf "$scratch"' EXIT
  trap 'exit 1' HUP INT TERM
  download SHA256SUMS
  download "$archive"

  expected=$(awk -v name="$archive" '$2 == name { print $1 }' "$scratch/SHA256SUMS")
  [ -n "$expected" ] || fail "SHA256SUMS does not list $archive, so it was not installed."
  [ "$(sha256 "$scratch/$archive")" = "$expected" ] || fail "$archive does not match its checksum, so it was not installed."
  gzip -dc "$scratch/$archive" >"$scratch/hlx"
  chmod 755 "$scratch/hlx"
  version=$("$scratch/hlx" --version) || fail "The binary does not run on this machine, so it was not installed."
  mv -f "$scratch/hlx" "$folder/hlx"

  echo "Installed $version as $folder/hlx."
  case ":$PATH:" in
    *":$folder:"*) ;;
    *) echo "Add $folder to your PATH." ;;
  esac
}

main "$@"
