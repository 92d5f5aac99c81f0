# Values for the prometheus-adapter Helm chart. Also set `prometheus.url`.
rules:
  custom:
    - seriesQuery: casegraph_requests_in_flight{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name: {matches: ^.*$, as: casegraph_requests_in_flight}
      metricsQuery: >-
        sum by (<<.GroupBy>>) (avg_over_time(casegraph_requests_in_flight{<<.LabelMatchers>>}[2m]))

    # An idle pod has no quantile, and a new one no histogram. Both count as 0, as a missing metric stops scaling down.
    - seriesQuery: casegraph_requests_in_flight{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name: {matches: ^.*$, as: casegraph_request_p95_seconds}
      metricsQuery: >-
        histogram_quantile(0.95,
        sum by (le, <<.GroupBy>>) (rate(casegraph_request_seconds_bucket{<<.LabelMatchers>>}[2m]))) >= 0
        or 0 * sum by (<<.GroupBy>>) (casegraph_requests_in_flight{<<.LabelMatchers>>})
