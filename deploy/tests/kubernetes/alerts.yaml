# For `promtool test rules`. In each test the instance "bad" must raise the alert, and "good" must not.
rule_files: [../../chart/files/alerts.yaml]
tests:
  - name: a process that is down, but not one that is back soon or belongs to another job
    interval: 1m
    input_series:
      - {series: 'up{job="logitgate", instance="bad"}', values: 0x10}
      - {series: 'up{job="logitgate", instance="good"}', values: 1x6 0x3}
      - {series: 'up{job="other", instance="good"}', values: 0x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: LogitgateDown
        exp_alerts:
          - exp_labels: &critical {severity: critical, job: logitgate, instance: bad}
            exp_annotations: {summary: The sidecar or gateway at bad does not answer. Read its log.}

  - name: a sidecar that never gets ready
    interval: 1m
    input_series:
      - {series: 'logitgate_ready{job="logitgate", instance="bad"}', values: 0x11}
      - {series: 'logitgate_ready{job="logitgate", instance="good"}', values: 0x8 1x2}
    alert_rule_test:
      - eval_time: 11m
        alertname: LogitgateNotReady
        exp_alerts:
          - exp_labels: *critical
            exp_annotations: {summary: "The sidecar at bad runs, but takes no work. Read its log."}

  - name: three restarts, but not one
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="logitgate", instance="bad"}', values: 1x4 2x4 3x4 4x4}
      - {series: 'process_start_time_seconds{job="logitgate", instance="good"}', values: 1x9 2x9}
    alert_rule_test:
      - eval_time: 19m
        alertname: LogitgateRestarting
        exp_alerts:
          - exp_labels: &warning {severity: warning, job: logitgate, instance: bad}
            exp_annotations: {summary: The process at bad keeps restarting. Look at its memory limit.}

  - name: row errors, whose codes add up
    interval: 1m
    input_series:
      - {series: 'logitgate_rows_total{job="logitgate", instance="bad"}', values: 0+10000x20}
      - {series: 'logitgate_row_errors_total{job="logitgate", instance="bad", code="a"}', values: 0+6x20}
      - {series: 'logitgate_row_errors_total{job="logitgate", instance="bad", code="b"}', values: 0+6x20}
      - {series: 'logitgate_rows_total{job="logitgate", instance="good"}', values: 0+10000x20}
      - {series: 'logitgate_row_errors_total{job="logitgate", instance="good", code="a"}', values: 0+6x20}
      - {series: 'logitgate_rows_total{job="logitgate", instance="idle"}', values: 0x20}
      - {series: 'logitgate_row_errors_total{job="logitgate", instance="idle", code="a"}', values: 0x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: LogitgateRowErrors
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: Over one row in a thousand fails at bad. The dashboard has the codes.}

  - name: slow steps
    interval: 1m
    input_series:
      - {series: 'logitgate_step_seconds_bucket{job="logitgate", instance="bad", action="mask", le="0.01"}', values: 0+950x20}
      - {series: 'logitgate_step_seconds_bucket{job="logitgate", instance="bad", action="mask", le="0.1"}', values: 0+1000x20}
      - {series: 'logitgate_step_seconds_bucket{job="logitgate", instance="bad", action="mask", le="+Inf"}', values: 0+1000x20}
      - {series: 'logitgate_step_seconds_bucket{job="logitgate", instance="good", action="mask", le="0.01"}', values: 0+995x20}
      - {series: 'logitgate_step_seconds_bucket{job="logitgate", instance="good", action="mask", le="0.1"}', values: 0+1000x20}
      - {series: 'logitgate_step_seconds_bucket{job="logitgate", instance="good", action="mask", le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: LogitgateSlowSteps
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: One step in a hundred takes over 50 ms at bad. Give it more CPU or memory.}

  - name: a limit that is met again and again, but not in one burst
    interval: 1m
    input_series:
      - {series: 'logitgate_limit_rejections_total{job="logitgate", instance="bad", limit="streams"}', values: 0+1x20}
      - {series: 'logitgate_limit_rejections_total{job="logitgate", instance="good", limit="streams"}', values: 0x16 500x3}
    alert_rule_test:
      - eval_time: 20m
        alertname: LogitgateLimitReached
        exp_alerts:
          - exp_labels: {severity: warning, job: logitgate, instance: bad, limit: streams}
            exp_annotations: {summary: The sidecar at bad keeps turning work away at its limit on streams.}

  - name: a warm-up file that stays broken
    interval: 1m
    input_series:
      - {series: 'logitgate_warm_failures{job="logitgate", instance="bad"}', values: 1x6}
      - {series: 'logitgate_warm_failures{job="logitgate", instance="good"}', values: 1x3 0x2}
    alert_rule_test:
      - eval_time: 6m
        alertname: LogitgateWarmFailed
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: Some warm-up files are not resident at bad. Its log names them.}

  - name: full pins, but not a full cache
    interval: 1m
    input_series:
      - {series: 'logitgate_memory_bytes{job="logitgate", instance="bad", store="pins"}', values: 95x16}
      - {series: 'logitgate_memory_budget_bytes{job="logitgate", instance="bad", store="pins"}', values: 100x16}
      - {series: 'logitgate_memory_bytes{job="logitgate", instance="good", store="pins"}', values: 85x16}
      - {series: 'logitgate_memory_budget_bytes{job="logitgate", instance="good", store="pins"}', values: 100x16}
      - {series: 'logitgate_memory_bytes{job="logitgate", instance="good", store="cache"}', values: 100x16}
      - {series: 'logitgate_memory_budget_bytes{job="logitgate", instance="good", store="cache"}', values: 100x16}
    alert_rule_test:
      - eval_time: 16m
        alertname: LogitgatePinsNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, job: logitgate, instance: bad, store: pins}
            exp_annotations: {summary: "Pins fill over 90% of their budget at bad. Release some, or raise --pins-mib."}

  - name: the engine's errors, but not the clients'
    interval: 1m
    input_series:
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="bad", mode="strict", outcome="ok"}', values: 0+90x20}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="bad", mode="soft", outcome="backend_error"}', values: 0+10x20}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="good", mode="none", outcome="bad_request"}', values: 0+99x20}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="good", mode="soft", outcome="backend_error"}', values: 0+1x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: LogitgateBackendErrors
        exp_alerts:
          - exp_labels: *critical
            exp_annotations: {summary: The engine fails over 5% of the requests at bad.}

  - name: the gateway's own failures, which add up
    interval: 1m
    input_series:
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="bad", mode="strict", outcome="ok"}', values: 0+988x20}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="bad", mode="strict", outcome="internal_error"}', values: 0+4x20}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="bad", mode="none", outcome="overloaded"}', values: 0+4x20}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="bad", mode="soft", outcome="too_costly"}', values: 0+4x20}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="good", mode="none", outcome="bad_request"}', values: 0+995x20}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="good", mode="none", outcome="overloaded"}', values: 0+5x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: LogitgateGatewayFailures
        exp_alerts:
          - exp_labels: *critical
            exp_annotations: {summary: The gateway at bad fails over 1% of its requests itself. Its log has a warning for each.}

  - name: unusable answers, which other traffic does not hide
    interval: 1m
    input_series:
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="bad", mode="pass-through", outcome="ok"}', values: 0+1000x30}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="bad", mode="strict", outcome="ok"}', values: 0+86x30}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="bad", mode="strict", outcome="truncated"}', values: 0+7x30}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="bad", mode="soft", outcome="rule_failed"}', values: 0+7x30}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="good", mode="strict", outcome="ok"}', values: 0+93x30}
      - {series: 'logitgate_gateway_requests_total{job="logitgate", instance="good", mode="strict", outcome="truncated"}', values: 0+7x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: LogitgateUnusableAnswers
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: "Over 10% of constrained answers at bad are cut short, empty, invalid or against a rule."}
