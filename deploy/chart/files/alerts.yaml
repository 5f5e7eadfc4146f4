# Prometheus rules for the sidecars and gateways of a scrape job named logitgate. The chart puts in its own job.
groups:
  - name: logitgate-sidecar
    rules:
      - alert: LogitgateDown
        expr: up{job="logitgate"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The sidecar or gateway at {{ $labels.instance }} does not answer. Read its log."
      - alert: LogitgateNotReady
        expr: logitgate_ready{job="logitgate"} == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The sidecar at {{ $labels.instance }} runs, but takes no work. Read its log."
      - alert: LogitgateRestarting
        expr: changes(process_start_time_seconds{job="logitgate"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "The process at {{ $labels.instance }} keeps restarting. Look at its memory limit."
      - alert: LogitgateRowErrors
        expr: |
          sum without (code) (rate(logitgate_row_errors_total{job="logitgate", code!="abstained"}[5m]))
            / rate(logitgate_rows_total{job="logitgate"}[5m]) > 0.001
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over one row in a thousand fails at {{ $labels.instance }}. The dashboard has the codes."
      - alert: LogitgateSlowSteps
        expr: |
          histogram_quantile(0.99, sum without (action) (rate(logitgate_step_seconds_bucket{job="logitgate"}[5m]))) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One step in a hundred takes over 50 ms at {{ $labels.instance }}. Give it more CPU or memory."
      - alert: LogitgateLimitReached
        expr: rate(logitgate_limit_rejections_total{job="logitgate"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The sidecar at {{ $labels.instance }} keeps turning work away at its limit on {{ $labels.limit }}."
      - alert: LogitgateWarmFailed
        expr: logitgate_warm_failures{job="logitgate"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Some warm-up files are not resident at {{ $labels.instance }}. Its log names them."
      - alert: LogitgatePinsNearlyFull
        expr: |
          logitgate_memory_bytes{job="logitgate", store="pins"}
            / logitgate_memory_budget_bytes{job="logitgate", store="pins"} > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Pins fill over 90% of their budget at {{ $labels.instance }}. Release some, or raise --pins-mib."

  - name: logitgate-gateway
    rules:
      - alert: LogitgateBackendErrors
        expr: |
          sum without (mode, outcome) (rate(logitgate_gateway_requests_total{job="logitgate", outcome="backend_error"}[5m]))
            / sum without (mode, outcome) (rate(logitgate_gateway_requests_total{job="logitgate"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The engine fails over 5% of the requests at {{ $labels.instance }}."
      - alert: LogitgateGatewayFailures
        expr: |
          sum without (mode, outcome) (rate(logitgate_gateway_requests_total{job="logitgate", outcome=~"internal_error|overloaded|too_costly"}[5m]))
            / sum without (mode, outcome) (rate(logitgate_gateway_requests_total{job="logitgate"}[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The gateway at {{ $labels.instance }} fails over 1% of its requests itself. Its log has a warning for each."
      - alert: LogitgateUnusableAnswers
        expr: |
          sum without (mode, outcome) (rate(logitgate_gateway_requests_total{job="logitgate", outcome=~"truncated|empty|invalid|rule_failed"}[15m]))
            / sum without (mode, outcome) (rate(logitgate_gateway_requests_total{job="logitgate", mode!="pass-through"}[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 10% of constrained answers at {{ $labels.instance }} are cut short, empty, invalid or against a rule."
