name: Curupira conformance
description: Give the Curupira host's verdict on an extension, as annotations.

inputs:
  target:
    description: An executable, a .py or .js file, a project folder or a settings.toml.
    default: .
  arguments:
    description: More arguments, such as `--strict --hooks`. Quotes group words; nothing expands.
    default: ""

runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@v7
    - shell: bash
      env:
        TARGET: ${{ inputs.target }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        # On macOS xargs runs nothing if it reads nothing, so it always reads the format.
        printf '%s %s\n' '--format github' "$ARGUMENTS" | xargs \
          uvx --from "$GITHUB_ACTION_PATH" curupira-sdk conformance "$TARGET"
