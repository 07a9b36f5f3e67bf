# shellcheck shell=bash
# Unpacks Debian's packages for another system into a folder, without root.

DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

# apt gets lists and a status of its own, so this machine's packages are not touched.
unpack_debian_packages() {
    local suite=$1 arch=$2 folder=$3 apt=$3/apt package options
    shift 3
    options=(
        -qq -o "APT::Architecture=$arch" -o "APT::Architectures=$arch"
        -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none -o Debug::NoLocking=true
        -o "Dir::State::Lists=$apt/lists" -o "Dir::State::Status=$apt/status"
        -o "Dir::Cache=$apt/cache" -o "Dir::Etc::SourceList=$apt/sources.list"
        -o "Dir::Etc::SourceParts=$apt/none" -o "Dir::Etc::PreferencesParts=$apt/none"
    )
    mkdir -p "$apt"/{lists/partial,cache/archives/partial,none}
    touch "$apt/status"
    echo "deb [signed-by=$DEBIAN_KEYRING] ${DEBIAN_MIRROR:-http://deb.debian.org/debian} $suite main" \
        >"$apt/sources.list"
    apt-get "${options[@]}" update --error-on=any >&2
    apt-get "${options[@]}" install -y --download-only --no-install-recommends "$@" >&2
    for package in "$apt"/cache/archives/*.deb; do dpkg -x "$package" "$folder"; done
    # From Trixie on, packages rely on these links and do not bring them.
    [[ -e $folder/lib ]] || ln -s usr/lib "$folder/lib"
    [[ -e $folder/lib64 ]] || ln -s usr/lib64 "$folder/lib64"
    rm -r "$apt"
}
