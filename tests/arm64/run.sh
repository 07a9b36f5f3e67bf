#!/bin/bash
# Builds the EMD kernel for aarch64, runs the agent's steps under qemu, and compares with this
# machine. Run it on Debian 12 with the development environment's Python first on PATH.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(realpath -m "${SPALLWATCH_ARM64_DIR:-build/arm64}")
root=$work/root
site=$work/site

install_tools() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    if ! command -v qemu-aarch64-static >/dev/null || ! command -v aarch64-linux-gnu-gcc >/dev/null ||
        ! command -v mosquitto >/dev/null; then
        "${sudo[@]}" apt-get update
        "${sudo[@]}" apt-get install -y --no-install-recommends \
            qemu-user-static gcc-aarch64-linux-gnu libc6-dev-arm64-cross mosquitto
    fi
}

# apt gets lists and a status of its own, so this machine's packages are not touched.
unpack_arm_python() {
    local package options=(
        -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
        -o "Dir::State::Lists=$work/apt/lists" -o "Dir::State::Status=$work/apt/status"
        -o "Dir::Cache=$work/apt/cache" -o "Dir::Etc::SourceList=$work/apt/sources.list"
        -o "Dir::Etc::SourceParts=$work/apt/sources"
    )
    mkdir -p "$work"/apt/{lists/partial,cache/archives/partial,sources} "$root/proc"
    touch "$work/apt/status"
    cp /etc/apt/sources.list "$work/apt/" 2>/dev/null || true
    cp /etc/apt/sources.list.d/debian.sources "$work/apt/sources/" 2>/dev/null || true
    apt-get "${options[@]}" update
    apt-get "${options[@]}" install -y --download-only --no-install-recommends \
        python3 libpython3-dev libstdc++6
    for package in "$work"/apt/cache/archives/*.deb; do dpkg -x "$package" "$root"; done
    # LiteRT reads this file, and crashes on an x86 one.
    printf '%s\t: %s\n' processor 0 Features 'fp asimd evtstrm crc32 cpuid' 'CPU implementer' 0x41 \
        'CPU architecture' 8 'CPU variant' 0x0 'CPU part' 0xd08 'CPU revision' 3 >"$root/proc/cpuinfo"
    touch "$root/complete"
}

# The base install's libraries, in the versions that this machine has. spidev has no wheel, and
# the emulated ADC does not need it.
install_arm_libraries() {
    local wanted glibc platforms=(--platform manylinux2014_aarch64)
    wanted=$(python -m tests.arm64.requirements)
    [[ $wanted != "$(cat "$site/requirements.txt" 2>/dev/null)" ]] || return 0
    for glibc in {17..36}; do platforms+=(--platform "manylinux_2_${glibc}_aarch64"); done
    rm -rf "$site"
    python -m pip install --quiet --target "$site" --only-binary :all: "${platforms[@]}" \
        --python-version "$version" -r <(echo "$wanted")
    echo "$wanted" >"$site/requirements.txt"
}

# By the project's own setup.py, so with the flags that a Pi would use.
build_project() {
    rm -rf "$work/project"
    mkdir "$work/project"
    tar -c --exclude=__pycache__ --exclude='*.so' edge firmware_interface setup.cfg setup.py \
        pyproject.toml README.md LICENSE | tar -C "$work/project" -x
    (cd "$work/project" && CC=aarch64-linux-gnu-gcc LDSHARED='aarch64-linux-gnu-gcc -shared' \
        CFLAGS="-I$root/usr/include/python$version -idirafter $root/usr/include" \
        SETUPTOOLS_EXT_SUFFIX=".cpython-${version/./}-aarch64-linux-gnu.so" \
        python setup.py -q egg_info build_ext --inplace)
}

export PATH=$PATH:/usr/sbin
install_tools
[[ -e $root/complete ]] || unpack_arm_python
version=$(readlink "$root/usr/bin/python3" | sed 's/^python//')
python -c 'import setuptools' 2>/dev/null || python -m pip install --quiet setuptools
install_arm_libraries
build_project
python -m tests.arm64.compare env "PYTHONPATH=$work/project:$site" \
    qemu-aarch64-static -cpu cortex-a72 -L "$root" "$root/usr/bin/python$version"
