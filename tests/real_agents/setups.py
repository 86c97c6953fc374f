"""Each agent's package, and how to point it at the mock model with a dummy key."""

import json
from dataclasses import dataclass, field

KEY = "dummy-key"
PACKAGES = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.3",
    "copilot": "@github/copilot@1.0.102",
    "gemini": "@google/gemini-cli@0.72.0",
    "kilo": "@kilocode/cli@7.7.7",
    "opencode": "opencode-ai@1.19.5",
    "opencode2": "@opencode/cli@2.2.5",
    "pi": "@earendil-works/pi-coding-agent@1.11.0",
    "qwen": "@qwen-code/qwen-code@0.24.4",
}
# For Node.js before 22.19. No pi that runs there takes the host's arguments.
OLDER = {name: package for name, package in PACKAGES.items() if name != "pi"}
OLDER["qwen"] = "@qwen-code/qwen-code@0.15.10"
PRICES = {"input": 3, "output": 15}  # dollars for a million tokens
PRIVATE = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}


@dataclass
class Setup:
    variables: dict
    files: dict = field(default_factory=dict)  # in its home
    profile: str = ""  # lines of the host's profile, beside those that let it write

    def install(self, home, scratch, url):
        """Write its files, and return its variables."""
        for name, content in self.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(content if isinstance(content, str) else json.dumps(content))
        scratch.mkdir(exist_ok=True)
        return {
            **dict.fromkeys(("TMPDIR", "XDG_RUNTIME_DIR"), str(scratch)),
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "npm_config_registry"), url),
            "NO_PROXY": "127.0.0.1",
            "DO_NOT_TRACK": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "METADATA_SERVER_DETECTION": "none",
            **self.variables,
        }


def claude(url, may_write):
    return Setup(
        {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "1",  # its usual ten take three minutes
        }
    )


def codex(url, may_write):
    config = f"""
        model = "m"
        model_provider = "mock"
        check_for_update_on_startup = false
        analytics.enabled = false
        features.plugins = false
        [model_providers.mock]
        name = "mock"
        base_url = "{url}/v1"
        env_key = "MOCK_KEY"
        request_max_retries = 1
        stream_max_retries = 1
    """
    return Setup({"MOCK_KEY": KEY}, {".codex/config.toml": config})


def copilot(url, may_write):
    return Setup(
        {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "m",
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
        }
    )


def gemini(url, may_write):
    settings = PRIVATE | {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    return Setup(
        {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY},
        {".gemini/settings.json": settings},
        'model = "gemini-2.5-pro"',
    )


def opencode(url, may_write, prefix="OPENCODE"):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"m": {"cost": PRICES}},
    }
    config = {
        "model": "mock/m",
        "share": "disabled",
        "enabled_providers": ["mock"],
        "provider": {"mock": provider},
        "permission": dict.fromkeys(("edit", "bash"), "allow" if may_write else "ask"),
    }
    unwanted = "AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"
    variables = {f"{prefix}_DISABLE_{name}": "1" for name in unwanted}
    variables |= {f"{prefix}_CONFIG_CONTENT": json.dumps(config), "KILO_TELEMETRY_LEVEL": "off"}
    return Setup(variables)


def kilo(url, may_write):
    return opencode(url, may_write, "KILO")


def pi(url, may_write):
    provider = {
        "baseUrl": f"{url}/v1",
        "api": "openai-completions",
        "apiKey": KEY,
        "models": [{"id": "m", "cost": PRICES | {"cacheRead": 0, "cacheWrite": 0}}],
    }
    return Setup(
        {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
        {".pi/agent/models.json": {"providers": {"mock": provider}}},
        'model_provider = "mock"\nmodel = "m"' + ("" if may_write else '\ntools = ["read"]'),
    )


def qwen(url, may_write):
    variables = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "m"}
    no_proxy = {"HTTP_PROXY": "", "HTTPS_PROXY": ""}  # some versions pay no heed to NO_PROXY
    return Setup(variables | no_proxy, {".qwen/settings.json": PRIVATE})


SETUPS = {one.__name__: one for one in (claude, codex, copilot, gemini, kilo, opencode, pi, qwen)}
