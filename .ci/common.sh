# Shared by the scripts in this folder. Whatever they make goes in $WORK, outside the checkout.
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
cd "$ROOT"
export PIP_DISABLE_PIP_VERSION_CHECK=1

step() {
    printf '\n== %s (at %d s)\n' "$1" "$SECONDS"
}

# python_for 3.12: print the path of such a Python, from PATH, pyenv or micromamba.
python_for() {
    local where='import sys; print(sys.executable)'
    "python$1" -c "$where" 2>/dev/null && return
    PYENV_VERSION=$(pyenv latest "$1" 2>/dev/null) pyenv exec "python$1" -c "$where" 2>/dev/null && return
    if ! micromamba create --yes --quiet --prefix "$WORK/python$1" --channel conda-forge "python=$1" pip >&2; then
        echo "Python $1 is needed. Put it on PATH, or install pyenv or micromamba." >&2
        return 1
    fi
    echo "$WORK/python$1/bin/python"
}

# environment NAME PYTHON PIP_ARGUMENTS...: make a virtual environment and install into it.
environment() {
    "$2" -m venv "$WORK/$1"
    "$WORK/$1/bin/pip" install --quiet "${@:3}"
}

# run_tests NAME PYTEST_ARGUMENTS...: test the package that an environment has installed.
run_tests() {
    mkdir -p "$WORK/$1/tmp"  # two QIIME 2 frameworks must not share a cache
    (cd tests && TMPDIR="$WORK/$1/tmp" "$WORK/$1/bin/python" -m pytest --numprocesses auto \
        --junitxml "$WORK/$1.xml" "${@:2}")
}

# build_distributions PYTHON: make the sdist, and from it a wheel, which shows that the sdist is whole.
build_distributions() {
    environment builder "$1" build
    "$WORK/builder/bin/python" -m build --outdir "$WORK/dist" . > "$WORK/build.log" 2>&1 || {
        cat "$WORK/build.log"
        return 1
    }
    SDIST=$(echo "$WORK"/dist/*.tar.gz)
    WHEEL=$(echo "$WORK"/dist/*.whl)
}
