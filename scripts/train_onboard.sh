#!/usr/bin/env bash
# Usage: scripts/train_onboard.sh DATA OUT
# Rebuilds the shipped weights into OUT/heads/model. DATA holds the training clips that docs/model-card.md lists.
# Run it again to resume.
set -euo pipefail
data="$1" out="$2"

held_out=("$data/kitti360" "$data/kitti_raw/2011_09_26_drive_0009")
drives=()
for drive in "$data"/kitti_raw/*; do
  [ "$drive" = "${held_out[1]}" ] || drives+=("$drive")
done
pictures=("$data"/{kitti_object,kitti_object_sgbm} "${drives[@]}" "$data"/{kitti_road_sgbm,kitti_stereo2015,lyft})

focusgs train-prior "${pictures[@]}" --validate-on "${held_out[@]}" --out "$out/prior" --steps 8000
focusgs train-prior "$data/kitti_object" --only-doubt --init "$out/prior" --out "$out/doubt" --seed 20 --steps 400 \
  --learning-rate 5e-3 --batch.real 1 --batch.generated 7 --batch.streets 150 --batch.tilt-jitter 0.008

mkdir -p "$out/drives"
cp -rn "${drives[@]}" "$out/drives"
focusgs train street@5 "$out/drives@1.5" "$data/lyft@1" "$data/kitti_object@0.5" \
  --preset onboard --set "prior.starts_from=$out/doubt" --out "$out/heads"
