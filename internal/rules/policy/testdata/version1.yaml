version: 1
unlisted_tools: allow
unlisted_schemas: refuse

defaults:
  retries: 1
  think_tokens: 256
  rules:
    - name: gentle
      expression: "!has(value.force) || value.force == false"
      message: Do not force.

tools:
  edit_file:
    mode: soft
    allow_override: false
    retries: 4
    aliases:
      /path: [file]
      /edits/*/old_text: [oldText]
    rules:
      - name: workspace
        expression: pathWithin(value.path, "/workspace")
        message: Stay in /workspace.
        on_failure: error

schemas:
  report:
    mode: think-first
    rules:
      - name: month
        expression: daysBetween(value.start, value.end) <= 30
        message: At most 30 days.
        on_failure: retry
      - name: no_secrets
        review:
          instructions: It holds no password.
          model: reviewer
          url: http://reviewer:8000/v1
          key_variable: REVIEWER_KEY
          timeout_seconds: 5
        message: Leave passwords out.
