# Lets `mlflow models serve -m THIS_FOLDER --env-manager local` serve this model, where leadsum is installed.
flavors:
  python_function:
    loader_module: leadsum
signature:
  inputs: '[{"type": "string", "name": "text", "required": true}]'
  outputs: >-
    [{"type": "array", "items": {"type": "string"}, "name": "summary", "required": true},
    {"type": "array", "items": {"type": "long"}, "name": "indices", "required": true},
    {"type": "string", "name": "route", "required": false},
    {"type": "array", "items": {"type": "long"}, "name": "pages", "required": false},
    {"type": "array", "items": {"type": "double"}, "name": "times", "required": false}]
  params: >-  # 0 leaves one unset
    [{"name": "sentences", "type": "long", "default": 0, "shape": null},
    {"name": "words", "type": "long", "default": 0, "shape": null},
    {"name": "max_sentences", "type": "long", "default": 0, "shape": null}]
