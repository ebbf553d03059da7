# shellcheck shell=bash
# Sourced by tests/run and tests/bench/run: the conda-forge environments, and the build.

test_env=${REDFERRY_TEST_ENV:-${XDG_CACHE_HOME:-$HOME/.cache}/redferry/test-env}

# conda_environment FOLDER PACKAGE... makes the environment unless it already has those packages.
conda_environment() {
    local folder=$1 package tool complete=yes action=create
    shift
    for package; do
        compgen -G "$folder/conda-meta/${package%%=*}-[0-9]*.json" >/dev/null || complete=
    done
    [[ -z $complete ]] || return 0
    if ! tool=$(type -P micromamba || type -P mamba || type -P conda); then
        echo "The tests take MinIO, moto and pytest from conda-forge, but none of micromamba," \
            "mamba and conda is on PATH. micromamba is a single file; see" \
            "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
        return 1
    fi
    [[ ! -d $folder/conda-meta ]] || action=install
    echo "Installing $* in $folder" >&2
    "$tool" "$action" --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
}

# Unpacks Debian's promtool, since installing its package would also start a Prometheus server.
fetch_promtool() (
    [[ ! -x $test_env/bin/promtool ]] && ! command -v promtool >/dev/null || exit 0
    folder=$(mktemp -d) && cd "$folder" || exit
    trap 'rm -rf "$folder"' EXIT
    { apt-get download -qq promtool || apt-get download -qq prometheus; } 2>/dev/null &&
        dpkg-deb --extract ./*.deb . && cp usr/bin/promtool "$test_env/bin/"
)

make_test_environment() {
    conda_environment "$test_env" python=3.12 moto flask flask-cors minio-server pytest \
        pytest-xdist pytest-timeout psycopg boto3 zstandard cfn-lint pymysql
}

# configure_build FOLDER CMAKE_OPTION... keeps the generator of a folder that exists.
configure_build() {
    local folder=$1
    shift
    CMAKE_GENERATOR=Ninja cmake -S . -B "$folder" --log-level=WARNING "$@" >/dev/null
}
