# shellcheck shell=bash
# Installing and building, for the scripts that source this from the project's root.

# What tests need is kept under build/, apart from Debian packages.
VENV=$PWD/build/venv
TOOLS=$PWD/build/tools
MINIO=$PWD/build/minio
DUCKDB=$PWD/build/duckdb
PATH=$PATH:/usr/sbin:$TOOLS/usr/bin:$TOOLS/usr/sbin:$MINIO/bin

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "installing packages needs root or sudo; install those above, then run this again"
    fi
}

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }

update_package_lists() {
    [[ ${lists_updated-} ]] || as_root apt-get update -qq
    lists_updated=yes
}

is_offered() {
    update_package_lists
    [[ $(LC_ALL=C apt-cache policy "$1") == *'Candidate: '[0-9]* ]]
}

# Runs a command during which no package may start a service. An existing policy is left to rule.
without_services() (
    policy=/usr/sbin/policy-rc.d
    if [[ ! -e $policy ]]; then
        trap 'as_root rm -f "$policy"' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
    fi
    "$@"
)

install_packages() {
    if ! have apt-get; then
        say "This is not Debian or Ubuntu, so install the equivalents of these yourself: $*"
        return
    fi
    local package absent=()
    for package; do
        is_installed "$package" || absent+=("$package")
    done
    ((${#absent[@]})) || return 0
    say "Installing with apt-get: ${absent[*]}"
    update_package_lists
    without_services as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get install -y -qq --no-install-recommends "${absent[@]}" >/dev/null
}

# install_program PROGRAM: installs the package of that name, if there is one.
install_program() {
    have "$1" || ! have apt-get || ! is_offered "$1" || install_packages "$1"
}

# unpack_program PROGRAM PACKAGE...: takes a server from the first package on offer without
# installing it, since that would add a user and start the server at every boot.
unpack_program() {
    local program=$1 package libraries
    shift
    for package; do
        if have "$program" || ! have apt-get || ! is_offered "$package"; then
            continue
        fi
        mapfile -t libraries < <(LC_ALL=C apt-cache depends "$package" |
            awk '$1 == "Depends:" && $2 ~ /^lib/ && $2 !~ /^lib(js|nginx)-/ { print $2 }')
        install_packages "${libraries[@]}"
        say "Unpacking $package into build/tools, for $program"
        mkdir -p "$TOOLS"
        (cd "$TOOLS" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" &&
            dpkg-deb -x ./*.deb . && rm ./*.deb)
    done
}

install_build_packages() {
    install_packages gcc libc6-dev cmake ninja-build pkg-config libbz2-dev libcurl4-openssl-dev \
        libexpat1-dev libisal-dev libjansson-dev liblz4-dev libmicrohttpd-dev \
        libsnappy-dev libssl-dev libxxhash-dev libzstd-dev zlib1g-dev "$@"
}

install_python_packages() {
    if ! cmp -s tests/requirements.txt "$VENV/requirements.txt"; then
        install_packages python3-venv
        say "Installing tests/requirements.txt into build/venv"
        python3 -m venv --clear "$VENV"
        "$VENV/bin/pip" install -q --disable-pip-version-check -r tests/requirements.txt
        "$VENV/bin/pip" install -q --disable-pip-version-check --no-warn-conflicts \
            --target "$VENV/s3fs" -r tests/requirements-s3fs.txt
        cp tests/requirements.txt "$VENV/requirements.txt"
    fi
    PATH=$VENV/bin:$PATH
}

# install_from_conda PROGRAM FOLDER PACKAGE...: does nothing without micromamba or conda.
install_from_conda() {
    local conda
    for conda in micromamba conda; do
        if ! have "$1" && have "$conda"; then
            say "Installing conda-forge's ${*:3} into ${2#"$PWD"/} with $conda"
            "$conda" create -q -y -p "$2" --override-channels -c conda-forge "${@:3}" >/dev/null
        fi
    done
    have "$1" || say "No micromamba or conda on the PATH: tests that need ${1##*/} cannot run"
}

install_minio() { install_from_conda minio "$MINIO" minio-server; }

# Any other DuckDB would download httpfs when a test runs.
install_duckdb() {
    install_from_conda "$DUCKDB/bin/duckdb" "$DUCKDB" duckdb-cli=1.5 duckdb-extension-httpfs
}

# The oldest release of libcurl that the manual promises.
export OLDEST_LIBCURL=7.80.0

# install_libcurl VERSION: puts that release in build/libcurl-VERSION.
install_libcurl() {
    local folder=$PWD/build/libcurl-$1
    install_from_conda "$folder/bin/curl-config" "$folder" "libcurl=$1" 'openssl>=3'
}

# configure FOLDER CMAKE_OPTION...
configure() {
    CMAKE_GENERATOR=Ninja cmake -S . -B "$@" --log-level=WARNING >/dev/null
}

# build FOLDER TARGET...
build() {
    say "Building $*"
    local command=(cmake --build "$1" --parallel "$(nproc)" --target "${@:2}")
    if [[ -t 1 ]]; then
        "${command[@]}"
    else
        "${command[@]}" | sed -E '/^\[[0-9]+\/[0-9]+\] /d' # A log needs no line for each file.
    fi
}
