#!/bin/sh
# Installs those of the named Debian packages that are missing.
set -eu

if ! command -v dpkg-query > /dev/null; then
    echo "This is not Debian, so make sure that you have the equivalents of: $*"
    exit
fi

missing=
for package; do
    dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2> /dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing$missing"
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
# A source that cannot be reached matters only if it has one of the packages, and then the next line says so.
$as_root apt-get update -qq || true
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing || {
    echo "If LLVM 22 was not found: Debian 12 has it in bookworm-security, which must be among apt's sources." >&2
    exit 1
}
