site_name: curupira-sdk
site_description: An independent, compatible SDK and conformance harness for Curupira extensions
site_url: !ENV SITE_URL

theme:
  name: material
  font: false  # so that the site asks no other server for anything
  features: [content.code.copy, content.tooltips, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: teal
      toggle: { icon: material/weather-night, name: Switch to dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal
      toggle: { icon: material/weather-sunny, name: Switch to light }

extra:
  # Not `repo_url`, with which the theme would ask GitHub for a count of stars.
  repository: !ENV [SITE_REPOSITORY, ""]

extra_css: [site.css]
extra_javascript: [search.js]
hooks: [docs/hooks.py]

exclude_docs: |
  *.py
  __pycache__/
  /samples/
  /figures/results.txt

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - abbr
  - admonition
  - attr_list
  - md_in_html
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.snippets:
      base_path: !relative $config_dir
      check_paths: true
      dedent_subsections: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search:
      # Words end at punctuation, as in search.js, but `--hooks` and `FakeHost.run` stay whole.
      separator: '&[lg]t;|(?:[\s!-,/:-@\[\]^`{-~…]|\b-|-(?=\d)|\.(?!\w)|(?<![A-Z]\w*\\?)\.)+'
      fields:
        title: { boost: 3 }  # by default one word of a title outweighs a whole pasted line
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/signatures.py]
            filters: ["!^_", "!^model_config$"]
            heading_level: 3
            line_length: 76
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            separate_signature: true
            docstring_section_style: list
            unwrap_annotated: true

nav:
  - Home: index.md
  - Running agents:
      - guides/operating.md
      - guides/problems.md
      - Connectors:
          - connectors/index.md
          - connectors/pull-requests.md
          - GitHub: connectors/github.md
          - Gitea: connectors/gitea.md
          - Jira: connectors/jira.md
          - Linear: connectors/linear.md
          - connectors/first-party.md
          - Any command: connectors/command.md
          - Webhooks: connectors/job-queue.md
          - Failing tests: connectors/failing-tests.md
          - A schedule: connectors/daily-digest.md
          - A folder, in JavaScript: connectors/node-inbox.md
          - Hello: connectors/hello.md
      - guides/monitor.md
      - guides/tasks.md
      - guides/failures.md
      - guides/work.md
      - guides/cost.md
      - guides/task-key.md
      - guides/postgresql.md
      - security.md
      - guides/migration.md
  - Writing an extension:
      - Tutorial: tutorial.md
      - Tutorial em português: pt-BR/tutorial.md
      - guides/settings.md
      - guides/items.md
      - guides/delivery.md
      - guides/cursors.md
      - connectors/write.md
      - recipes.md
      - guides/testing.md
      - guides/exploring.md
      - guides/conformance.md
      - guides/publishing.md
      - guides/windows.md
      - JavaScript:
          - Tutorial for JavaScript: javascript.md
          - javascript/typescript.md
          - javascript/testing.md
      - Other languages: guides/other-languages.md
  - Reference:
      - glossary.md
      - troubleshooting.md
      - reference/api.md
      - reference/javascript.md
      - reference/cli.md
      - reference/host-settings.md
      - reference/delivery.md
      - reference/launcher.md
      - reference/bare-host.md
      - reference/items.md
      - reference/postgresql.md
      - reference/harness.md
      - Protocol: reference/protocol.md
      - reference/manifest.md
      - reference/rules.md
      - reference/schemas.md
      - figures/index.md
