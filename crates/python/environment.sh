#!/usr/bin/env bash
# Runs a command with the peers and this checkout's build of serrate importable:
#
#     crates/python/environment.sh python -c 'import serrate.torch'
#
# The peers go into a virtual environment that later runs reuse ($SERRATE_VENV). serrate itself is
# not installed there, so several checkouts can share it.
set -euo pipefail
crate=$(cd "$(dirname "$0")" && pwd)
venv=${SERRATE_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/serrate-peer}

if ! cmp -s "$crate/requirements.txt" "$venv/requirements.txt"; then
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --requirement "$crate/requirements.txt"
    "$venv/bin/pip" install --quiet --no-deps torchrec==1.9.2
    cp "$crate/requirements.txt" "$venv/requirements.txt"
fi

library=$(cargo build --release --manifest-path "$crate/Cargo.toml" \
    --message-format json-render-diagnostics | grep -oE '[^"]*libserrate_python\.(so|dylib)' | tail -n 1)
# Beside the package and not in it, where it would end up in a wheel.
rm -f "$crate/python/${library##*/}"
cp "$library" "$crate/python/"

PATH="$venv/bin:$PATH" PYTHONPATH="$crate/python${PYTHONPATH:+:$PYTHONPATH}" exec "$@"
