#!/bin/bash
# Makes a bundle that installs on a Pi with no package index, no apt and no compiler.
set -euo pipefail
umask 022

project=$(realpath "$(dirname "$(realpath "$0")")/..")
source "$project/systemd/debian-packages.sh"

usage() {
    cat <<EOF
Usage: $0 (bookworm | trixie) [--arch arm64 | amd64] [--out DIR]
  The Pi's system is VERSION_CODENAME in its /etc/os-release.
  --arch  The target's processor. Default: arm64, a Raspberry Pi.
  --out   Where the bundle goes. Default: dist in the repository.
It runs on Debian or Ubuntu, also under WSL, and prints the bundle's path.
EOF
}

fail() {
    echo "bundle.sh: $*" >&2
    exit 1
}

check_tools() {
    command -v apt-get >/dev/null || fail "run it on Debian or Ubuntu; WSL will do."
    if ! command -v "$triplet-gcc" >/dev/null || [[ ! -e $DEBIAN_KEYRING ]] ||
        ! python3 -c 'import ensurepip' 2>/dev/null; then
        fail "first run: sudo apt install gcc-${triplet/_/-} debian-archive-keyring python3-venv"
    fi
}

pip() {
    "$work/tools/bin/pip" --quiet --disable-pip-version-check "$@" >&2
}

pin() {
    grep "^$1==" "$project/systemd/pins.txt"
}

download_wheels() {
    local minor platforms=(--platform "manylinux2014_$processor")
    for ((minor = 17; minor <= glibc_minor; minor++)); do
        platforms+=(--platform "manylinux_2_${minor}_$processor")
    done
    grep -vE '^(setuptools|spidev)==' "$project/systemd/pins.txt" >"$work/wanted.txt"
    pip download --no-deps --only-binary :all: --python-version "$python" "${platforms[@]}" \
        --dest "$bundle/wheels" --requirement "$work/wanted.txt"
}

# Spallwatch and spidev have C parts. They get the target's own headers and C library.
build_wheels() {
    local sysroot=$work/sysroot tag=cp${python/./} compiler includes
    unpack_debian_packages "$suite" "$arch" "$sysroot" "libpython$python-dev" libc6-dev
    mkdir "$work/source"
    tar -C "$project" -c --exclude=__pycache__ --exclude='*.so' \
        --files-from "$project/systemd/sources.txt" | tar -C "$work/source" -x
    compiler="$triplet-gcc --sysroot=$sysroot"
    includes="-nostdinc -I$sysroot/usr/include/python$python"
    includes+=" -isystem $("$triplet-gcc" -print-file-name=include)"
    includes+=" -isystem $sysroot/usr/include/$triplet -isystem $sysroot/usr/include"
    # No cache: pip would offer these wheels to this machine later, as its own.
    CC=$compiler CFLAGS="$includes -O2 -DNDEBUG" \
        LDSHARED="$compiler -shared -B$sysroot/usr/lib/$triplet -L$sysroot/usr/lib/$triplet" \
        SETUPTOOLS_EXT_SUFFIX=".cpython-${python/./}-$triplet.so" \
        pip wheel --no-cache-dir --no-deps --no-build-isolation --no-binary spidev \
        --ignore-requires-python --wheel-dir "$work/built" "$work/source" "$(pin spidev)"
    "$work/tools/bin/wheel" tags --remove --python-tag "$tag" --abi-tag "$tag" \
        --platform-tag "linux_$processor" "$work"/built/*.whl >/dev/null
    mv "$work"/built/*.whl "$bundle/wheels/"
}

suite='' arch=arm64 out=$project/dist
while (($#)); do
    case $1 in
        bookworm) suite=$1 python=3.11 glibc_minor=36 ;;
        trixie) suite=$1 python=3.13 glibc_minor=41 ;;
        --arch) arch=${2:?--arch needs a value} && shift ;;
        --out) out=${2:?--out needs a folder} && shift ;;
        -h | --help) usage && exit ;;
        *) usage >&2 && exit 2 ;;
    esac
    shift
done
[[ -n $suite ]] || { usage >&2 && exit 2; }
case $arch in
    arm64) processor=aarch64 ;;
    amd64) processor=x86_64 ;;
    *) fail "--arch is arm64 or amd64. Spallwatch does not run on a 32-bit system." ;;
esac
triplet=$processor-linux-gnu
check_tools

name=spallwatch-$(sed -n 's/^version = //p' "$project/setup.cfg")-$suite-$arch
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/$name
mkdir -p "$bundle/wheels" "$out"
python3 -m venv "$work/tools"
pip install "$(pin pip)" "$(pin setuptools)" wheel

download_wheels
build_wheels
cp -r "$project"/{systemd,docs,examples,README.md,CHANGELOG.md,LICENSE} "$bundle/"
echo "Python $python on $processor" >"$bundle/bundle.txt"
tar -C "$work" -czf "$out/$name.tar.gz.new" --owner=0 --group=0 "$name"
mv "$out/$name.tar.gz.new" "$out/$name.tar.gz"
realpath "$out/$name.tar.gz"
