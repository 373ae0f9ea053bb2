#!/usr/bin/env bash
# Makes the environment `testbed` from the conda packages in conda/, in the order of order.txt.
set -euo pipefail

root=/opt/miniconda3
install -D micromamba $root/bin/micromamba
install -D -m 644 activate $root/bin/activate
install -D -m 644 activate $root/etc/profile.d/conda.sh
echo "source $root/etc/profile.d/conda.sh && conda activate testbed" >/root/.bashrc

{ echo @EXPLICIT && sed "s|^|file://$PWD/conda/|" order.txt; } >explicit.txt
CONDA_PKGS_DIRS=$PWD/unpacked HOME=$PWD $root/bin/micromamba create -q -y --offline -r $root -n testbed -f explicit.txt

# pip refuses to replace a package that has such a file, since it does not list what was installed.
find $root/envs/testbed/lib/python3*/site-packages -maxdepth 1 -type f -name '*.egg-info' -delete
