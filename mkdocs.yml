site_name: bayesfdr
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            heading_level: 3
            show_root_heading: true
            show_source: false
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
nav:
  - index.md
  - tutorial.md
  - Using it: [command.md, inputs.md, formats.md, designs.md, results.md, recipes.md, questions.md, coming-from.md]
  - Models: [models.md, writing-a-model.md, any-model.md, workflow.md, sensitivity.md]
  - Methods: [nulls.md, estimators.md, ghosh.md]
  - Evidence: [calibration.md, paper.md, speed.md]
  - Code: [reference.md, architecture.md]
