# shellcheck shell=bash disable=SC2154
# Checks the recipes and workflows, and installs what python/tests needs. `cargo test` then runs those tests.
"$tools/python/bin/pip" install -q --no-compile kubernetes-validate==1.37.0 maturin==1.16.0 pytest==9.2.0 pyyaml ray==2.61.0
[ -x "$tools/linters/bin/actionlint" ] || micromamba create -q -y -p "$tools/linters" -c conda-forge actionlint shellcheck
export SWEGRADE_TEST_PYTHON=$tools/python/bin/python

"$tools/linters/bin/actionlint" -shellcheck "$tools/linters/bin/shellcheck" .github/workflows/*.yml docs/recipes/github-actions.yml
"$tools/linters/bin/shellcheck" docs/recipes/slurm.sh
"$tools/python/bin/kubernetes-validate" --strict docs/recipes/kubernetes.yaml
