# Models tend to invent a key after a long string in a nested array. The strict mode makes that impossible.
# allow_override lets a request choose a weaker mode, such as soft, which drops such keys and maps the aliases.
# The rule holds in every mode.
version: 1

tools:
  edit_file:
    mode: strict
    allow_override: true
    aliases:
      /path: [file, file_path]
      /edits/*/old_text: [oldText, old_string]
      /edits/*/new_text: [newText, new_string]
    rules:
      - name: stay_in_workspace
        expression: pathWithin(value.path, "/workspace")
        message: Only files under /workspace may be edited.
        on_failure: error
