#!/bin/bash
# Installs or upgrades Spallwatch on Raspberry Pi OS. A second run changes nothing.
set -euo pipefail
umask 022

usage() {
    cat <<EOF
Usage: sudo $0 [--yes] [--root DIR]
  --yes       Change the boot settings without asking. They are still shown first.
  --root DIR  Rehearse on a scratch tree: write only under DIR, and leave apt and
              the running system alone.
EOF
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

install_packages() {
    local package missing=()
    for package in gcc python3-dev python3-venv procps; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    if ((${#missing[@]})); then
        apt-get update
        apt-get install -y "${missing[@]}"
    fi
}

# Each version has an environment of its own, so a failed upgrade leaves the old one running.
install_program() {
    local home=$root/opt/spallwatch copy=$scratch/source release old
    mkdir -p "$home" "$copy"
    # Built from a copy, so that root leaves no files in the user's folder.
    tar -C "$project" -c --exclude=__pycache__ --exclude='*.so' edge firmware_interface trainer \
        setup.cfg setup.py pyproject.toml README.md LICENSE | tar -C "$copy" -x
    release=release-$(cd "$copy" && {
        python3 --version
        find . -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum
    } | sha256sum | cut -c1-12)
    if [[ ! -e $home/$release/complete ]]; then
        echo "Installing into $home/$release"
        python3 -m venv --clear "$home/$release"
        "$home/$release/bin/pip" install --quiet --disable-pip-version-check "$copy"
        "$home/$release/bin/spallwatch" run --help >/dev/null
        touch "$home/$release/complete"
    fi
    if [[ $(readlink "$home/current") != "$release" ]]; then
        [[ ! -L $home/current ]] || ln -sfn "$(readlink "$home/current")" "$home/previous"
        ln -sfn "$release" "$home/current"
        needs_restart=yes
    fi
    for old in "$home"/release-*; do
        [[ $old -ef $home/current || $old -ef $home/previous ]] || rm -rf "$old"
    done
    mkdir -p "$root/usr/local/bin"
    [[ $root/usr/local/bin/spallwatch -ef $home/current/bin/spallwatch ]] ||
        ln -sfn "$home/current/bin/spallwatch" "$root/usr/local/bin/spallwatch"
}

install_user() {
    mkdir -p "$root/etc"
    {
        echo 'u spallwatch - "Spallwatch bearing monitor" /var/lib/spallwatch'
        echo 'g spi -'
        echo 'm spallwatch spi'
        if [[ ${SUDO_USER:-root} != root ]]; then
            echo "m $SUDO_USER spallwatch"
            echo "m $SUDO_USER spi"
        fi
    } | systemd-sysusers --root="${root:-/}" -
    # Made now, so that `check` works before the service has ever run.
    install -d -m 2770 "$root/var/lib/spallwatch"
    [[ -n $root ]] || chown spallwatch: /var/lib/spallwatch
}

install_config() {
    local name
    mkdir -p "$root/etc/spallwatch"
    [[ ! -e $root/etc/spallwatch/config.yaml ]] || return 0
    for name in machine.yaml config.yaml; do
        [[ -e $root/etc/spallwatch/$name ]] ||
            install -m 644 "$project/examples/wideband/$name" "$root/etc/spallwatch/"
    done
    is_first=yes
}

install_unit() {
    local unit=$root/etc/systemd/system/spallwatch.service
    if ! cmp -s "$project/systemd/spallwatch.service" "$unit"; then
        install -D -m 644 "$project/systemd/spallwatch.service" "$unit"
        needs_restart=yes
    fi
}

# The last setting wins, and the sections make the card work in any model.
boot_block() {
    cat <<EOF
# Spallwatch: SPI on, and a core clock that stays put, since it paces the samples
[all]
dtparam=spi=on
[pi3]
core_freq=250
core_freq_min=250
[pi02]
core_freq=250
core_freq_min=250
[pi4]
core_freq=500
core_freq_min=500
[all]
EOF
}

draft_boot_settings() {
    local bufsiz
    cp "$boot/config.txt" "$boot/cmdline.txt" "$scratch/"
    if ! grep -q '^# Spallwatch: ' "$boot/config.txt"; then
        { echo && boot_block; } >>"$scratch/config.txt"
    fi
    bufsiz=$(sed -nE '1s/.*spidev\.bufsiz=([0-9]+).*/\1/p' "$boot/cmdline.txt")
    if ((${bufsiz:-0} < 65536)); then
        sed -i -E '1{s/ ?spidev\.bufsiz=[0-9]+//g; s/[[:space:]]*$/ spidev.bufsiz=65536/}' \
            "$scratch/cmdline.txt"
    fi
}

install_boot_settings() {
    local name changed=()
    if [[ ! -s $boot/config.txt || ! -s $boot/cmdline.txt ]]; then
        echo "No boot settings in $boot. Make those of docs/hardware.md by hand."
        return
    fi
    draft_boot_settings
    for name in config.txt cmdline.txt; do
        diff -u --label "$boot/$name" --label "$boot/$name (new)" "$boot/$name" "$scratch/$name" ||
            changed+=("$name")
    done
    ((${#changed[@]})) || return 0
    if [[ -z $answer ]]; then
        printf 'Make these changes to the boot settings? [y/N] '
        read -r answer || echo
    fi
    if [[ $answer != [yY]* ]]; then
        echo "The boot settings are unchanged. The ADC needs them: run this again to make them."
        return
    fi
    for name in "${changed[@]}"; do
        [[ -e $boot/$name.before-spallwatch ]] || cp "$boot/$name" "$boot/$name.before-spallwatch"
        # Half a file would stop the board from booting.
        cp "$scratch/$name" "$boot/$name.new"
        sync "$boot/$name.new"
        mv "$boot/$name.new" "$boot/$name"
    done
    sync "$boot"
    echo "Changed the boot settings; the old files end in .before-spallwatch. Reboot to use them."
}

root='' answer='' needs_restart='' is_first=''
while (($#)); do
    case $1 in
        --yes) answer=yes ;;
        --root)
            [[ -d ${2:-} ]] || fail "--root needs a folder that exists."
            root=$(realpath "$2")
            [[ $root != / ]] || fail "--root is for a scratch tree; leave it out to install."
            shift
            ;;
        -h | --help) usage && exit ;;
        *) usage >&2 && exit 2 ;;
    esac
    shift
done
[[ -n $root || $EUID == 0 ]] || fail "run it with sudo."
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "Python 3.11 or later is needed: use Raspberry Pi OS Bookworm or later."

project=$(realpath "$(dirname "$(realpath "$0")")/..")
boot=$root/boot/firmware
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

[[ -n $root ]] || install_packages
install_program
install_user
install_config
install_unit
install_boot_settings
if [[ -z $root && -n $needs_restart ]]; then
    systemctl daemon-reload
    systemctl try-restart spallwatch
fi

echo "Spallwatch $("$root/usr/local/bin/spallwatch" --version) is installed."
# It is not enabled here, since it would learn a baseline from the example's settings.
[[ -z $is_first ]] || cat <<EOF
Next:
  1. Edit config.yaml and machine.yaml in /etc/spallwatch, and reboot.
  2. spallwatch check /etc/spallwatch/config.yaml
  3. sudo systemctl enable --now spallwatch
EOF
