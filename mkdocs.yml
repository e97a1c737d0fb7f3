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
  - With your data:
      [tutorial.md, command.md, inputs.md, formats.md, designs.md, earlier-study.md, gene-sets.md, results.md, recipes.md,
       questions.md, coming-from.md, calibration.md, speed.md]
  - With your model:
      [writing-a-model.md, models.md, any-model.md, workflow.md, sensitivity.md, nulls.md, estimators.md, ghosh.md, paper.md]
  - On the code: [architecture.md, reference.md]
