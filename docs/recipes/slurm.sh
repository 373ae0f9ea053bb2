#!/usr/bin/env bash
# Grades a predictions file as a Slurm job array. The nodes need no network. In a folder that they share:
#
#   swegrade cache export verified --only wasm --output tasks.bundle
#   array=$(sbatch --parsable slurm.sh verified predictions.jsonl)
#   sbatch --dependency="afterany:$array" --wrap 'swegrade merge shards --out merged'
#
# To finish a shard that failed, submit the whole array again: the others find their work done.
#
#SBATCH --job-name=swegrade
#SBATCH --array=1-8
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --time=02:00:00
#SBATCH --requeue
set -euo pipefail

dataset=${1:?name a dataset, such as verified}
predictions=${2:?name a predictions file}

# The cache is many small files, so it goes on the node's own disk.
SWEGRADE_CACHE=$(mktemp -d)
export SWEGRADE_CACHE
trap 'rm -rf "$SWEGRADE_CACHE"' EXIT

swegrade cache import tasks.bundle
swegrade run "$dataset" -p "$predictions" --only wasm --offline \
    --shard auto --workers "${SLURM_CPUS_PER_TASK:-1}" --out shards
