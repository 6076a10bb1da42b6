site_name: geopac_dist
site_description: Measure how many examples learners of geometric concepts need.
site_dir: site
use_directory_urls: false  # So that the site can be read from files, with no server.
exclude_docs: hooks/

theme:
  name: material
  font: false  # Web fonts would need the network.
  features: [content.code.copy, navigation.footer, navigation.sections]

extra_css: [style.css]

hooks:
  - docs/hooks/references.py
  - docs/hooks/contributing.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/hooks/grouped_parameters.py]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - pymdownx.betterem  # Without it, the star of m* would start italics.
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

# With --strict, each of these warnings fails the build.
validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

nav:
  - index.md
  - getting-started.md
  - How-to guides:
      - how-to/extend-a-study.md
      - how-to/estimate.md
      - how-to/find-m-star.md
      - how-to/reports.md
      - how-to/tables.md
      - how-to/forecast.md
      - how-to/plugins.md
      - how-to/debug.md
      - how-to/certify.md
      - how-to/clusters.md
      - how-to/sharding.md
      - how-to/archives.md
      - how-to/service.md
  - Reference:
      - reference/commands.md
      - reference/spec.md
      - reference/api.md
      - reference/results.md
      - reference/learners.md
      - reference/problems.md
      - reference/plugins.md
      - reference/table-files.md
      - reference/service.md
      - reference/bounds.md
      - reference/format.md
      - reference/bundles.md
  - Explanation:
      - explanation/sample-complexity.md
      - explanation/algorithms.md
      - explanation/findings.md
      - explanation/benchmarks.md
      - explanation/internals.md
  - glossary.md
  - contributing.md
