site_name: catch-ml
site_description: Remove PCR chimeras from amplicon reads
use_directory_urls: false  # so that site/index.html opens without a server

theme:
  name: material
  font: false  # they would be fetched from another host
  features: [content.code.copy, navigation.sections]

nav:
  - Home: index.md
  - Guide:
      - guide/chimeras.md
      - guide/recipes.md
      - guide/report.md
      - guide/run.md
      - guide/prepare.md
      - guide/markers.md
      - guide/nanopore.md
      - guide/choosing-a-method.md
      - guide/inference.md
      - guide/otu-clustering.md
      - guide/mock-communities.md
      - guide/contaminants.md
      - guide/training.md
      - guide/dask.md
  - Reference:
      - reference/commands.md
      - reference/library.md
      - reference/formats.md
      - reference/tables.md
      - reference/folders.md
      - reference/primers.md
      - reference/limits.md
  - Methods:
      - methods/reads.md
      - methods/detectors.md
      - methods/templates.md
      - methods/accuracy.md
      - methods/speed.md
  - architecture.md

hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - attr_list
  - mkdocs-click
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
