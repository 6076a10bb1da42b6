#!/usr/bin/env bash
# A study with no long-lived driver: each job of an array computes one part, and submits itself
# again if its time runs out. With `geopac` on the PATH:
#
#   sbatch --array=1-16 cluster/array.sbatch SPEC ARCHIVE 16
#
# The last argument is the number of parts. Give any other option, such as --time, to sbatch.
#SBATCH --job-name=geopac
#SBATCH --time=04:00:00
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --output=geopac-%A_%a.log
set -euo pipefail
spec=$1 archive=$2 parts=$3

unset "${!SQUEUE_@}"  # Such as SQUEUE_PARTITION, which could hide this job from squeue.

# Stop early by a twentieth of the walltime, but at least 30 s, to save the rows and a snapshot.
walltime=$(squeue --noheader --job "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" --format %l)
seconds=$(awk -F '[-:]' '{ print $NF + 60 * $(NF-1) + 3600 * (NF > 2 ? $(NF-2) : 0) + 86400 * (NF > 3 ? $1 : 0) }' <<<"$walltime")
margin=$((seconds / 20 > 30 ? seconds / 20 : 30))

status=0
result=$(geopac run "$spec" --archive "$archive" --workers "$SLURM_CPUS_PER_TASK" --json \
  --part "$SLURM_ARRAY_TASK_ID/$parts" --max-time "$((seconds - margin))") || status=$?
echo "$result"
[[ $status == 3 ]] || exit "$status"

if [[ $result == *'"computed": 0,'* ]]; then
  echo "No trial ended within one job. Give the spec a timeout, or the job more time." >&2
  exit 3
fi
# $0 is SLURM's copy of this script, which does not hold the options given to sbatch.
sbatch --array="$SLURM_ARRAY_TASK_ID" --time="$walltime" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  --partition="$SLURM_JOB_PARTITION" ${SLURM_MEM_PER_NODE:+"--mem=$SLURM_MEM_PER_NODE"} \
  ${SLURM_JOB_ACCOUNT:+"--account=$SLURM_JOB_ACCOUNT"} ${SLURM_JOB_QOS:+"--qos=$SLURM_JOB_QOS"} \
  "$0" "$@"
