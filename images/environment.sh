#!/usr/bin/env bash
# Installs the releases in packages/, and keeps those in offered/ as the only index that pip knows.
set -euo pipefail
shopt -s nullglob

mkdir -p offered files /opt/swegrade
mv offered /opt/swegrade/wheels
cp -r files/. /
cat >/etc/pip.conf <<EOF
[global]
no-index = true
find-links = /opt/swegrade/wheels
disable-pip-version-check = true
no-cache-dir = true
EOF

source /opt/miniconda3/bin/activate testbed
# Wheels come first, since source releases are built with the pinned setuptools.
wheels=(packages/*.whl)
sources=(packages/*.tar.* packages/*.zip)
if ((${#wheels[@]})); then python -m pip install --no-deps "${wheels[@]}"; fi
if ((${#sources[@]})); then python -m pip install --no-deps --no-build-isolation "${sources[@]}"; fi
