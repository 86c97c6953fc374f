set -eu
export UV_CACHE_DIR="$(uv cache dir)" UV_PYTHON="$(uv python find --system)"
export HOME="$PWD/sandbox" PATH="$PWD/sandbox/bin:$PATH"
export UV_TOOL_DIR="$HOME/tools" UV_TOOL_BIN_DIR="$HOME/bin"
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
for prompt; do :; done
printf '%s\n' "$prompt" >> "$HOME/prompts.txt"
END
    chmod +x sandbox/bin/opencode
fi

cat - extension.toml > sandbox/.curupira/settings.toml <<END
[repositories.api]
remote = "$HOME/acme/api"
[agents.defaults]
profile = "fake"
[agents.profiles.fake]
provider = "opencode"
END
uv tool install --quiet curupira==0.4.0
uv tool install --quiet .
exec .venv/bin/curupira-sdk host "$@"
