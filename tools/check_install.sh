#!/usr/bin/env bash
# Checks that the last commit installs and runs outside the checkout, with each Python that is given:
# from a wheel that is built from the source distribution, and from a git URL.
set -euo pipefail
[ $# -gt 0 ] || { echo "usage: $0 PYTHON..." >&2 && exit 2; }
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH

check() { # a Python
    rm -rf "${scratch:?}"/*
    "$1" -m venv "$scratch/env"
    cd "$scratch"
    export PATH=$scratch/env/bin:$PATH
    git clone --quiet "$checkout" clone
    pip install --quiet build
    python -m build --outdir dist clone >build.log 2>&1 || { cat build.log && exit 1; }
    rm -rf clone
    for source in "$(echo dist/*.whl)[mpich]" "git+file://$checkout"; do
        pip install --quiet "$source"
        mpirun -n 2 eorhpc run smoke --out smoke >/dev/null
        python -c 'import eorhpc; print(eorhpc.__file__, eorhpc.load_emulator("paper"))'
        echo "$(python --version) runs $source"
        pip uninstall --quiet --yes eorhpc
        rm -r smoke
    done
}

for python in "$@"; do (check "$python"); done
