# A model that calls tools, behind the gateway, with one schema kept warm.
model: Qwen/Qwen3-0.6B
engine:
  args: [--enable-auto-tool-choice, --tool-call-parser=hermes, --reasoning-parser=qwen3]

warm:
  schemas:
    ticket.json: |
      {"type": "object", "properties": {"summary": {"type": "string"}, "urgent": {"type": "boolean"}},
       "required": ["summary", "urgent"], "additionalProperties": false}

gateway:
  enabled: true
  args: [--format=hermes]
  policy: |
    version: 1
    tools:
      read_file:
        rules:
          - name: stay_in_workspace
            expression: pathWithin(value.path, "/workspace")
            message: Only files under /workspace may be read.
