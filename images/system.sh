#!/usr/bin/env bash
# Installs those of the Debian packages in $PACKAGES that are missing. Without a network it says what it left out.
set -euo pipefail

missing=()
for package in $PACKAGES; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *' installed' ]] || missing+=("$package")
done

if ((${#missing[@]})); then
    if hash apt-get 2>/dev/null && grep -q '^[^[:space:]]*[[:space:]]00000000' /proc/net/route; then
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
        rm -rf /var/lib/apt/lists/*_* /var/cache/apt/archives/*.deb
    else
        echo "swegrade-warning: containers have no network or no apt, so the image lacks ${missing[*]}"
    fi
fi

hash git || { echo "Every task needs git. Pass a --base that has it." && exit 1; }
if hash locale-gen 2>/dev/null && ! locale -a | grep -x en_US.utf8; then
    sed -i '/en_US.UTF-8/s/^# //' /etc/locale.gen
    locale-gen
fi
