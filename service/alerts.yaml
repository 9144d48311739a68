# Prometheus rules for a scrape job named `driftgate`.
groups:
  - name: driftgate
    rules:
      - alert: DriftgateDown
        expr: up{job="driftgate"} == 0 or absent(up{job="driftgate"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The daemon does not answer. Clients keep the model that they have.

      - alert: DriftgateDatabaseDown
        expr: driftgate_database_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The daemon cannot read its database. Its log has the cause.

      - alert: DriftgateSchedulerStalled
        expr: driftgate_scheduler_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The daemon answers, but its jobs have stalled. Restart it.

      - alert: DriftgateMetadataExpiring
        expr: driftgate_metadata_expiry_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: The published metadata is unreadable, or expires within a week. Run `driftgate db check`.

      - alert: DriftgateJobFailing
        # Prometheus keeps `job` for the scrape job, and renames the daemon's label.
        expr: driftgate_job_failures >= 3
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.exported_job }} job of {{ $labels.stream }} keeps failing. `driftgate status` has the cause.

      - alert: DriftgateAlarm
        expr: time() - driftgate_last_alarm_timestamp_seconds < 3600
        labels: { severity: warning }
        annotations:
          summary: An alarm rang on {{ $labels.stream }}. See the dashboard or `driftgate drift show`.

      - alert: DriftgateAlarmsUndelivered
        expr: driftgate_alarms_undelivered > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The webhook has not accepted an alarm of {{ $labels.stream }}.

      - alert: DriftgateStreamSilent
        expr: driftgate_stream_silent == 1
        labels: { severity: warning }
        annotations:
          summary: No samples are coming to {{ $labels.stream }}.

      - alert: DriftgateFalseAlarmsOverLimit
        expr: driftgate_estimate{model="served",figure="false_alarms",bound="low"} > on(stream, instance) driftgate_false_alarm_limit
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: False alarms in {{ $labels.stream }} are above the limit. `driftgate drift show` says why.

      - alert: DriftgateVersionHeld
        expr: driftgate_version_held == 1
        for: 1d
        labels: { severity: info }
        annotations:
          summary: A version of {{ $labels.stream }} waits for a person. See `driftgate models show latest`.

      - alert: DriftgatePromotionPaused
        expr: driftgate_promotion_paused == 1
        for: 7d
        labels: { severity: info }
        annotations:
          summary: The model of {{ $labels.stream }} is growing stale. `driftgate models resume` ends the pause.

      - alert: DriftgateServerErrors
        expr: sum(rate(driftgate_http_requests_total{status=~"5.."}[10m])) > 0.01 * sum(rate(driftgate_http_requests_total[10m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than 1% of requests fail.
