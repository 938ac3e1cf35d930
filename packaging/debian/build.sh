#!/bin/sh
# Packs a built tree into FOLDER/amdocl_VERSION_ARCHITECTURE.deb. Needs dpkg-dev, and no root.
#   build.sh TREE FOLDER
set -eu
umask 022
tree=$(realpath "$1") folder=$(realpath "$2") project=$(realpath "$(dirname "$0")/../..")
version=$("$tree/bin/amdocl" --version | cut -d ' ' -f 2)
builder="${DEBFULLNAME:-$(id -un)} <${DEBEMAIL:-$(id -un)@localhost}>"

# Debian's tools work in a folder that holds debian/control and debian/changelog.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
stage=debian/amdocl docs=debian/amdocl/usr/share/doc/amdocl
mkdir -p $stage/DEBIAN $docs
printf 'Maintainer: %s\n' "$builder" | cat - "$project/packaging/debian/control" > debian/control
printf 'amdocl (%s) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' \
    "$version" "$builder" "$(date -R)" > debian/changelog

# The vendor file is no conffile, or it would outlive the driver that it names.
"$tree/bin/amdocl" install --prefix /usr --destdir $stage > /dev/null
gzip -9n $stage/usr/share/man/man1/amdocl.1
cp -r --no-preserve=mode "$project/README.md" "$project/CHANGELOG.md" "$project/docs" "$project/examples" "$project"/LICENSE-* $docs
rm -rf $docs/examples/build $docs/examples/rust/target
cat "$project/LICENSE-MIT" > $docs/copyright
printf '\nAt your option, /usr/share/common-licenses/Apache-2.0 applies instead.\n' >> $docs/copyright

dpkg-shlibdeps $stage/usr/bin/* $stage/usr/lib/* $stage/usr/libexec/*
dpkg-gencontrol -P$stage
(cd $stage && find etc usr -type f -exec md5sum {} + > DEBIAN/md5sums)
dpkg-deb --root-owner-group -Zzstd --build $stage "$folder"
