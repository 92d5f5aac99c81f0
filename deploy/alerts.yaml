# Prometheus alert rules. docs/monitoring.md says what to do for each. The thresholds are by
# judgement. Every replica gives a tenant's gauges, so those are never summed.
groups:
  - name: casegraph-serving
    rules:
      - alert: CasegraphScrapeFailing
        expr: up{job=~"casegraph.*"} == 0 or absent(up{job=~"casegraph.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A replica gives no metrics, or none was found

      - alert: CasegraphStoreDown
        expr: min by (job, store) (casegraph_store_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.store }} store does not answer at least one replica"

      - alert: CasegraphBreakerOpen
        # A breaker that keeps opening and closing counts too.
        expr: |
          max by (job, store) (avg_over_time(casegraph_breaker_open[10m])) > 0.25
          unless min by (job, store) (min_over_time(casegraph_store_up[10m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.store }} store answers probes, but its breaker keeps opening"

      - alert: CasegraphMemoryFailing
        expr: |
          sum by (job, tenant, memory) (rate(casegraph_memory_failures_total[5m]))
          / sum by (job, tenant, memory) (rate(casegraph_memory_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Stores fail over 5% of the operations of {{ $labels.memory }} memory"

      - alert: CasegraphMemorySlow
        # An import takes as long as its file is large.
        expr: |
          histogram_quantile(0.95, sum by (job, tenant, memory, le) (
            rate(casegraph_memory_seconds_bucket{operation!="import"}[5m])
          )) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The 95th percentile of {{ $labels.memory }} memory is over a second"

      - alert: CasegraphServerErrors
        expr: |
          sum by (job) (rate(casegraph_request_seconds_count{status=~"5.."}[5m]))
          / sum by (job) (rate(casegraph_request_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests end in a 5xx status

      - alert: CasegraphGaugesMissing
        expr: |
          max by (job, tenant, group) (casegraph_gauges_ok) == 0
          unless on (job) min by (job) (casegraph_store_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No replica can read the gauges of {{ $labels.group }}"

      - alert: CasegraphAccessLogLosing
        expr: max by (job, tenant) (increase(casegraph_lost_entries_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The access log has lost entries

  - name: casegraph-diagnosis
    rules:
      - alert: CasegraphAccuracyLow
        # Fewer than 20 answers say too little.
        expr: |
          max by (job, tenant) (
            casegraph_first_diagnoses{result="right"} / ignoring (result)
            (sum without (result) (casegraph_first_diagnoses{result!="abstained"}) >= 20)
          ) < 0.5
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Under half of the last 30 days' first diagnoses were right

      - alert: CasegraphMostlyAbstaining
        expr: |
          sum by (job, tenant) (
            increase(casegraph_lookups_total{lookup="diagnose", result="hit"}[6h])
          )
          / (sum by (job, tenant) (increase(casegraph_lookups_total{lookup="diagnose"}[6h])) >= 20)
          < 0.5
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Over half of the last six hours' diagnoses abstained

      - alert: CasegraphModelStale
        # Age alone is no fault: a scene that has learned nothing new needs no new model.
        expr: |
          time() - max by (job, tenant) (casegraph_oldest_model_timestamp_seconds{state="stale"})
          > 3600
          or max by (job, tenant) (casegraph_models{state="missing"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A scene's model has been out of date or missing for an hour

  - name: casegraph-upkeep
    rules:
      - alert: CasegraphJobFailed
        expr: max by (job, tenant, name) (casegraph_job_ok) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.name }} failed"

      - alert: CasegraphJobsOverdue
        # One alert for all jobs, as a runner that has stopped leaves every one overdue.
        expr: time() - min by (job, tenant) (casegraph_job_due_timestamp_seconds) > 2 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job is over two hours late

      - alert: CasegraphJobsNeverRan
        expr: |
          max by (job, tenant) (casegraph_episodes) > 0
          and on (job, tenant) casegraph_job_due_timestamp_seconds
          unless on (job, tenant) casegraph_job_finished_timestamp_seconds
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The tenant has episodes, but no job has ever run

      - alert: CasegraphNotificationsStuck
        expr: |
          time() - max by (job, tenant, route) (casegraph_oldest_notification_timestamp_seconds)
          > 15 * 60
        labels: {severity: critical}
        annotations:
          summary: "A message for {{ $labels.route }} has waited over 15 minutes"
