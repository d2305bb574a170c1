# tools/chapters.py executes the chapters, and adds the repository's address when it is known.
title: Observation-free attacks on bandits
author: the banditattack developers
copyright: "2027"
only_build_toc_files: true

execute:
  execute_notebooks: "off"

repository:
  url: ""

bibtex_bibfiles: [book/references.bib]

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath, smartquotes]

html:
  use_repository_button: false

sphinx:
  local_extensions:
    sphinx_records: tools
  recursive_update: true
  config:
    # Jupyter Book's own list includes Thebe, whose script fails and points at another host.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx-mathjax-offline
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_proof
      - sphinx_records
      - sphinx_togglebutton
      - sphinxcontrib.bibtex
    language: en
    html_context: { default_mode: auto }
    html_extra_path: [_extra]
    html_static_path: [book/_static]
    html_css_files: [book.css, phone.css, print.css]
    html_js_files: [phone.js, print.js]
    html_theme_options:
      navbar_persistent: [] # Otherwise the menu does not open at phone width.
      use_fullscreen_button: false
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    math_numfig: true
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    nb_merge_streams: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    autodoc_member_order: bysource
    autodoc_typehints: none
    napoleon_google_docstring: false
    napoleon_custom_sections: [[Attributes, params_style]]
    # Types in docstrings are prose, and other projects' inventories would need the network.
    nitpick_ignore_regex: [["py:(class|obj|exc)", ".*"]]
    default_role: literal
