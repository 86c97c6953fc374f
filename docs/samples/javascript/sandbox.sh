set -eu
export UV_CACHE_DIR="$(uv cache dir)" UV_TOOL_DIR="$(uv tool dir)"
export UV_PYTHON_INSTALL_DIR="$(uv python dir)"
export HOME="$PWD/sandbox" PATH="$PWD/sandbox/bin:$PATH"
export CURUPIRA_SDK_STATE="$HOME/state"

if [ ! -d sandbox ]; then
    mkdir -p sandbox/bin sandbox/.curupira
    git init --quiet --initial-branch main sandbox/acme/api
    git -C sandbox/acme/api -c user.name=me -c user.email=me@example.com \
        commit --quiet --allow-empty --message start
    cat > sandbox/bin/opencode <<'END'
#!/bin/sh
[ "$1" = --version ] && exec echo 1.0.0
echo '{"sessionID": "fake"}'
case "$*" in *licence*) exit 1;; esac
END
    chmod +x sandbox/bin/opencode
fi
cp settings.toml sandbox/.curupira/
exec "$@"
