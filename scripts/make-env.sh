#!/bin/sh
# Builds .venv/: from environment.yml with a conda tool if there is one, otherwise by pip.
set -eu
prefix="$PWD/.venv"
export PIP_ROOT_USER_ACTION=ignore
has() { command -v "$1" >/dev/null 2>&1; }

conda_tool=
for tool in "${MAMBA_EXE:-micromamba}" mamba "${CONDA_EXE:-conda}"; do
    if has "$tool"; then conda_tool=$tool; break; fi
done

if [ -n "$conda_tool" ]; then
    echo "Building .venv/ with $conda_tool" >&2
    rm -rf "$prefix"
    "$conda_tool" env create --yes --quiet --prefix "$prefix" --file environment.yml >&2
else
    python=
    for name in python3 python3.14 python3.13 python3.12 python3.11; do
        if has $name && $name -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            python=$name
            break
        fi
    done
    jdk=$(javac -version 2>&1 | sed -n 's/^javac \([0-9]*\).*/\1/p')
    missing=
    [ -n "$python" ] || missing="$missing, Python 3.11+ with venv"
    [ "${jdk:-0}" -ge 17 ] || missing="$missing, a JDK 17+"
    has mvn || missing="$missing, Maven"
    if [ -n "$missing" ]; then
        echo "Install micromamba, mamba or conda, which will fetch the rest; or put these on PATH:${missing#,}." >&2
        exit 1
    fi
    echo "Building .venv/ with $python and pip" >&2
    rm -rf "$prefix"
    $python -m venv "$prefix"
fi
"$prefix/bin/python" -m pip install --quiet --disable-pip-version-check --editable '.[test]' >&2
