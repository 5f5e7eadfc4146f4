# A schema can say that start and end are dates. It cannot say how they relate.
version: 1

tools:
  query_metric:
    rules:
      - name: end_after_start
        expression: daysBetween(value.start, value.end) >= 0
        message: The end must not come before the start.
      - name: at_most_30_days
        expression: daysBetween(value.start, value.end) <= 30
        message: A query may span at most 30 days. Ask for a shorter period.
