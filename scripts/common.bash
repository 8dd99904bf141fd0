# What the scripts share: where things are, and how to get what is missing. Source it from bash.
# shellcheck disable=SC2034  # the variables are for those scripts

set -euo pipefail
shopt -s inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${PERCEPTILE_BUILD:-$root/build}")
venv=$root/.venv
jobs=${PERCEPTILE_JOBS:-$(nproc)}

build_packages=(g++ cmake ninja-build pkgconf ca-certificates libboost-context-dev libclang-19-dev libcli11-dev
  libcurl4-openssl-dev libfmt-dev libminizip-dev libopenblas-dev libopencv-core-dev libopencv-imgproc-dev
  libssl-dev libstb-dev libutf8proc-dev nlohmann-json3-dev zlib1g-dev)
test_packages=(openssl catch2 dpkg-dev file gfortran git openmpi-bin python3-dev)
python_build_packages=(nanobind)
python_test_packages=('codebleu~=0.7.0' numpy onnx onnxruntime pandas pytest sacrebleu safetensors scikit-learn
  'tree-sitter-cpp~=0.22.0')
python_wheel_packages=(auditwheel patchelf scikit-build-core)
python_options=(-DPERCEPTILE_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python")

say() { printf '==> %s\n' "$*" >&2; }

# Prints the comment at the top of the running script.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
  exit 0
}

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 2
}

is_installed() {
  # libcurl comes in flavours that exclude each other. Any of them will do, so none is replaced.
  if [[ $1 == libcurl4-openssl-dev ]] && command -v curl-config >/dev/null; then return; fi
  dpkg-query -W -f='${db:Status-Status}\n' "$1" 2>/dev/null | grep -x installed >/dev/null
}

apt_get() {
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@" >/dev/null
}

# Installs those of the named Debian packages that are missing. With none missing it needs no network.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian or Ubuntu, so nothing is installed. The build needs the likes of: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  ((EUID == 0)) || command -v sudo >/dev/null ||
    die "there is no sudo, so run this as root first: apt-get update && apt-get install ${missing[*]}"
  apt_get update || say "Some package lists could not be updated; going on with the old ones"
  apt_get install -y --no-install-recommends "${missing[@]}"
}

# The same for PyPI packages, which go into the project's own virtual environment.
install_python_packages() {
  local install=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check)
  "${install[@]}" --no-index "$@" &>/dev/null && return
  install_packages python3-venv
  say "Installing $* into $venv"
  python3 -m venv "$venv"
  "${install[@]}" "$@" >&2
}

# Installs packages of conda-forge into a folder. Without micromamba it fails, and under $CI it ends the script.
install_conda_packages() {
  if ! command -v micromamba >/dev/null; then
    [[ -z ${CI:-} ]] || die "micromamba is needed, to install ${*:2}"
    say "Skipped: there is no micromamba to install ${*:2} with"
    return 1
  fi
  say "Installing ${*:2} into $1"
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@" || die "micromamba failed"
}

# Prints CMake's names for this machine's cards of compute capability 7.5 or later.
native_architectures() {
  local capability
  for capability in $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null || true); do
    case $capability in 7.5 | [89].? | [1-9][0-9].?) echo "${capability/./}-real" ;; esac
  done | sort -u | paste -s -d ';'
}

# Configures $build with the given CMake options. A folder that exists keeps its generator and other settings.
configure() {
  local generator=(-G Ninja)
  if [[ -f $build/CMakeCache.txt ]] || ! command -v ninja >/dev/null; then generator=(); fi
  cmake -S "$root" -B "$build" "${generator[@]}" --log-level=NOTICE "$@"
}
