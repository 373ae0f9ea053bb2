#!/usr/bin/env bash
# Builds the stand-in for a benchmark's image: build.sh pro|lancer BASE TAG
# BASE is a Debian image of this machine's release with git and python3. Containers need no network, since the
# packages are gathered here first.
set -euo pipefail
kind=${1:?usage: build.sh pro|lancer BASE TAG} base=${2:?} tag=${3:?}
stage=$(mktemp -d)
container=
trap 'rm -rf "$stage"; [ -z "$container" ] || docker rm -f "$container" >/dev/null' EXIT
cp -r "$(dirname "$0")/$kind/." "$stage"
in_base() { docker run --rm --pull never --network none "$base" "$@"; }

# What the base lacks of these Debian packages and all that they need.
gather() {
    in_base cat /var/lib/dpkg/status >"$stage/status"
    mkdir -p "$stage/debs/partial"
    apt-get install -y -qq --download-only --no-install-recommends -o APT::Sandbox::User=root -o Debug::NoLocking=1 \
        -o Dir::State::status="$stage/status" -o Dir::Cache::archives="$stage/debs" "$@"
}

case $kind in
pro) gather nodejs ;;
lancer)
    gather chromium fonts-dejavu-core
    python3 -m pip install -q --target "$stage/python" --only-binary :all: --no-compile \
        --python-version "$(in_base python3 -c 'import platform; print(platform.python_version())')" \
        ansible-core==2.18.1 playwright==1.49.1 pytest==8.3.4
    ;;
esac

# Unpacking is enough for these packages, and far quicker than installing them.
container=$(docker create --pull never --network none -v "$stage:/stage:ro" "$base" bash -euc '
    for deb in /stage/debs/*.deb; do dpkg-deb --fsys-tarfile "$deb" | tar -x -C / --keep-directory-symlink; done
    ldconfig
    git config --global user.name stand-in && git config --global user.email stand-in@localhost
    . /stage/install.sh')
docker start --attach "$container"
docker commit "$container" "$tag" >/dev/null
