site_name: ots-gym
theme: {name: readthedocs, highlightjs: false}
hooks: [scripts/docs_hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents]
          options:
            docstring_style: numpy
            # An agent's settings are class attributes, so its signature does not name them.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            show_root_full_path: false
            show_root_heading: true
            show_source: false
