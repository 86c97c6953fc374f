#!/bin/bash
# Run a Windows command under wine, with Windows builds of Python, uv, the host and this checkout.
#
#   tests/windows/wine.sh python -m pytest tests/windows
#
# It needs micromamba, the project's .venv, and Debian's wine, wine64 and binutils-mingw-w64-x86-64.
# There is no git under it. WINDOWS_PYTHON chooses another version of Python.
set -euo pipefail
cd "$(dirname "$0")/../.."
venv=$(realpath -m "${VENV:-.venv}")
version=${WINDOWS_PYTHON:-3.12}
python=$venv/windows/$version  # right below pyvenv.cfg, it would take that for its own

for tool in micromamba "$venv/bin/uv" wine wineserver x86_64-w64-mingw32-ld; do
    command -v "$tool" >/dev/null || { echo "$tool is missing: see the top of $0" >&2; exit 2; }
done

if [ ! -f "$python/ready" ]; then
    rm -rf "$python"
    CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes -p "$python" --platform win-64 \
        -c conda-forge "python=$version"
    # `platform` asks WMI through this module, which crashes wine 8. Without it Python asks another way.
    rm -f "$python/DLLs/_wmi.pyd"
    touch "$python/ready"
fi
"$venv/bin/uv" pip install --quiet --python "$venv/bin/python" --target "$python/Lib/site-packages" \
    --python-platform x86_64-pc-windows-msvc --python-version "$version" \
    --reinstall-package curupira-sdk --editable '.[mcp,monitor,postgres]' --group test tzdata
# The install names the checkout twice, and to Windows that is on drive Z.
sed -i 's|^/|Z:/|; s|file:///|&Z:/|' "$python"/Lib/site-packages/{*curupira_sdk*.pth,curupira_sdk-*/direct_url.json}

# A new Windows for each run, outside the checkout, since it holds a link to the root folder.
scratch=$(mktemp -d)
export HOME=$scratch WINEPREFIX=$scratch/prefix
trap 'wineserver --kill || true; wineserver --wait; rm -rf "$scratch"' EXIT
top=Z:${python//\//\\}
export WINEPATH="$top;$top\\Library\\bin;$top\\Lib\\site-packages\\bin" PYTHONPYCACHEPREFIX="$top\\cache"
export WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe=" LC_ALL=C.UTF-8
unset DISPLAY WAYLAND_DISPLAY PYTHONDONTWRITEBYTECODE PYTHONPATH

mkdir "$WINEPREFIX"
{ wineserver --persistent=60 && timeout 300 wine wineboot --init && timeout 300 wine winecfg -v win10; } \
    </dev/null >"$scratch/log" 2>&1 || { cat "$scratch/log" >&2; exit 1; }

# Rust programs (the host, uv, pydantic) take random bytes from a library that wine 8 lacks.
library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
if [ ! -f "$library" ]; then
    echo "EXPORTS ProcessPrng = advapi32.SystemFunction036" >"$scratch/random.def"
    x86_64-w64-mingw32-ld --shared --entry 0 -o "$library" "$scratch/random.def"
fi

# Every stream is a pipe, as under the host. Ending the server closes any that a stray program holds.
{
    status=0
    : | timeout "${WINDOWS_SECONDS:-1800}" wine "$@" 2>&1 || status=$?
    wineserver --kill || true
    exit $status
} | cat
