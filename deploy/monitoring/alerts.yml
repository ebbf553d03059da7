# Prometheus alert rules for redferry; docs/operations.md says what to do about each.
# A standby reports under the same labels as the program that works, so the better of the two counts.
groups:
  - name: redferry
    rules:
      - alert: RedferryDown
        expr: >
          max by (pipeline, side, consumer) (max_over_time(redferry_build_info[1d]))
          unless max by (pipeline, side, consumer) (redferry_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.side }} side of {{ $labels.pipeline }} has stopped answering."

      - alert: RedferryRetrying
        expr: max by (pipeline, side, consumer) (redferry_healthy) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.side }} side of {{ $labels.pipeline }} cannot do its work."

      - alert: RedferryLagging
        expr: min by (pipeline, side, consumer) (redferry_lag_seconds) > 30 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.side }} side of {{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind."

      - alert: RedferryRetainsWal
        expr: max by (pipeline) (redferry_retained_wal_bytes) > 10 * 1024 ^ 3
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The slot of {{ $labels.pipeline }} holds {{ $value | humanize1024 }}B of WAL on the source."

      - alert: RedferryTableStale
        expr: max by (pipeline, side, consumer, table) (redferry_table_stale) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} of {{ $labels.pipeline }} is not being kept up to date."

      - alert: RedferryValuesSetAside
        expr: max by (pipeline, consumer) (increase(redferry_values_set_aside_total[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.pipeline }} loaded NULL for values that Redshift cannot hold."

      - alert: RedferryTableDiffers
        expr: min by (pipeline, consumer, table) (redferry_verification_equal) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} of {{ $labels.pipeline }} differs from the source."
