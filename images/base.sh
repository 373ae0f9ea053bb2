#!/usr/bin/env bash
# Makes an image for `swegrade images build --base`, where none can be pulled. Run it as root on Debian or Ubuntu.
# It has this machine's release, from the mirror that apt is set to use.
set -euo pipefail
tag=${1:?usage: base.sh TAG [PACKAGE]...}
shift
packages=$(cat "$(dirname "$0")/system-packages.txt" - <<<"$*" | xargs | tr ' ' ,)
suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $suite" 'Component: main' | sed -n 1p)
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

debootstrap --variant=minbase --include="$packages" "$suite" "$root" "${mirror:?apt has no source for $suite}"
rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*_* "$root"/usr/share/{doc,man}/*
tar -C "$root" -c . | "${ENGINE:-docker}" import - "$tag"
