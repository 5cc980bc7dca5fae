#!/usr/bin/env bash
# Usage: scripts/within.sh ENVIRONMENT COMMAND...
# Runs a command in the checkout, in an environment that is set up first if need be:
#   base    the product
#   test    base, with the test tools
#   ros     test, with ROS 2 from wheels and a colcon build; DDS stays on loopback
#   humble  Python 3.10 and NumPy 1, as Humble users have (needs micromamba)
set -euo pipefail
cd "$(dirname "$0")/.."

# Outside the checkout, because CMake refuses include paths that lie inside its source folder.
envs="${FOCUSGS_ENVS:-${XDG_CACHE_HOME:-$HOME/.cache}/focusgs/envs-$(pwd | cksum | cut -d' ' -f1)}"
torch='torch==2.13.0'

set_up_base() {
  "${PYTHON:-python3}" -m venv "$envs/base"
  local extras='[view]'
  if command -v nvidia-smi > /dev/null; then extras='[view,cuda]'; fi
  "$envs/base/bin/pip" install --quiet "$torch" --editable ".$extras"
}

set_up_test() {
  "$envs/base/bin/pip" install --quiet "$torch" --editable '.[test]'
  # Only lpips's weights and the devkit's table code are used. Their dependencies would replace torch and NumPy.
  "$envs/base/bin/pip" install --quiet --no-deps lpips==0.1.4 nuscenes-devkit==1.2.0
}

# A venv of its own, because the ROS wheels make every Python start re-execute itself. It borrows torch from base.
set_up_ros() {
  "$envs/base/bin/python" -m venv --clear "$envs/ros"
  "$envs/ros/bin/pip" install --quiet --requirement test/ros/requirements.txt
  local packages='import site; print(site.getsitepackages()[0])'
  "$envs/base/bin/python" -c "$packages" > "$("$envs/ros/bin/python" -c "$packages")/focusgs-base.pth"
  # The wheels hold include paths of the machine that built them.
  sed -i 's#INCLUDE_DIRECTORIES "/[^"]*"#INCLUDE_DIRECTORIES ""#' "$envs"/ros/share/*/cmake/*_generator_pyExport.cmake
}

# conda-forge has a small CPU torch for Python 3.10; the one from pip brings gigabytes of CUDA.
set_up_humble() {
  rm -rf "$envs/humble"
  micromamba create --quiet --yes --prefix "$envs/humble" --channel conda-forge python=3.10 pip pytorch-cpu 'numpy<2'
  "$envs/humble/bin/pip" install --quiet --editable '.[ros]' hypothesis plyfile pytest pytest-timeout \
    foxglove-schemas-protobuf mcap scipy
}

once() {
  local packages=pyproject.toml recipe
  if [ "$1" = ros ]; then packages=test/ros/requirements.txt; fi
  recipe="$({ declare -f "set_up_$1" && echo "$torch" && cat "$packages"; } | cksum)"
  [ "$(cat "$envs/$1.done" 2> /dev/null)" = "$recipe" ] && return
  echo "Setting up the $1 environment in $envs" >&2
  "set_up_$1"
  echo "$recipe" > "$envs/$1.done"
}

environment="$1"
shift
case "$environment" in
  base) steps=(base) folder=base ;;
  test) steps=(base test) folder=base ;;
  ros) steps=(base test ros) folder=ros ;;
  humble) steps=(humble) folder=humble ;;
  *) echo "unknown environment: $environment" >&2 && exit 2 ;;
esac
mkdir -p "$envs"
for step in "${steps[@]}"; do once "$step"; done
export PATH="$envs/$folder/bin:$PATH"
[ "$environment" = ros ] || exec "$@"

# A ROS install that the shell has sourced must not mix with the wheels.
unset PYTHONPATH LD_LIBRARY_PATH CMAKE_PREFIX_PATH COLCON_PREFIX_PATH RMW_IMPLEMENTATION
unset ROS_DISCOVERY_SERVER ROS_STATIC_PEERS FASTRTPS_DEFAULT_PROFILES_FILE FASTDDS_DEFAULT_PROFILES_FILE
export VIRTUAL_ENV="$envs/ros" AMENT_PREFIX_PATH="$envs/ros" ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
workspace="$envs/ros/workspace"
colcon --log-base "$workspace/log" --log-level error build --paths . test/tf2_msgs \
  --build-base "$workspace/build" --install-base "$workspace/install" >&2
set +u
. "$workspace/install/local_setup.bash"
if unshare --net ip link set lo up 2> /dev/null; then
  exec unshare --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
fi
exec "$@"
