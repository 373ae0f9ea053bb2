# shellcheck shell=bash disable=SC2154
# Checks the recipes and workflows, and installs what python/tests needs. `cargo test` then runs those tests.
"$tools/python/bin/pip" install -q --no-compile kubernetes-validate==1.37.0
# Harbor needs Python 3.12, and verl needs PyTorch. Of all else that they require, only what the tests import is installed.
[ -x "$tools/trainers/bin/pip" ] || micromamba create -q -y -p "$tools/trainers" -c conda-forge python=3.12 pip pytorch-cpu
"$tools/trainers/bin/pip" install -q --no-compile --root-user-action=ignore maturin==1.16.0 pytest==9.2.0 pyyaml ray==2.61.0 \
    numpy omegaconf tensordict==0.10.0 'transformers>=5.5.3,<5.11' pydantic toml shortuuid dirhash pathspec tenacity \
    aiohttp codetiming platformdirs
"$tools/trainers/bin/pip" install -q --no-compile --root-user-action=ignore --no-deps harbor==0.26.0 verl==0.9.1
[ -x "$tools/linters/bin/actionlint" ] || micromamba create -q -y -p "$tools/linters" -c conda-forge actionlint shellcheck
export SWEGRADE_TEST_PYTHON=$tools/trainers/bin/python

"$tools/linters/bin/actionlint" -shellcheck "$tools/linters/bin/shellcheck" .github/workflows/*.yml docs/recipes/github-actions.yml
"$tools/linters/bin/shellcheck" docs/recipes/slurm.sh
"$tools/python/bin/kubernetes-validate" --strict docs/recipes/kubernetes.yaml
