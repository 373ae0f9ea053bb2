#!/usr/bin/env bash
# Makes /testbed: the base commit without its history, installed by $INSTALL, and one commit of the set-up's edits.
# The commit comes as a pack in repository/, with submodules below it, or else as the plain files in tree/.
set -euo pipefail

context=$PWD
git config --global user.name SWE-bench
git config --global user.email setup@swebench.config
git config --global init.defaultBranch main
git config --global gc.auto 0

# Makes the current folder a repository of the one commit in the folder $1.
check_out() {
    git init -q
    git index-pack --stdin <"$1/pack" >/dev/null
    cp "$1/commit" .git/shallow
    git reset -q --hard "$(cat "$1/commit")"
}

mkdir -p /testbed
cd /testbed
if [ -d "$context/repository" ]; then
    check_out "$context/repository"
    for path in $SUBMODULES; do
        (cd "$path" && check_out "$context/submodules/$path")
        git submodule -q init -- "$path"
    done
else
    cp -a "$context/tree/." .
    git init -q
    git add --all --force
    git commit -q --allow-empty -m Base
fi
# Builds that take their version from git need a tag.
if [ -n "$TAG" ]; then git tag -a -m "$TAG" "$TAG"; fi
if [ -d "$context/edits" ]; then cp -a "$context/edits/." .; fi
find . -name .git -prune -o -type d -exec chmod 777 {} +

source /opt/miniconda3/bin/activate testbed
if [ -f setup.py ] || [ -f pyproject.toml ]; then
    bash -c "$INSTALL"
else
    echo /testbed >"$(python -c 'import site; print(site.getsitepackages()[0])')/testbed.pth"
fi
git commit -q --allow-empty -a -m SWE-bench
