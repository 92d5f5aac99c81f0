# Add this job to a Prometheus in the cluster that may list and watch pods.
# docs/monitoring.md adds the alert rules and the dashboard.
scrape_configs:
  - job_name: casegraph
    scrape_interval: 15s
    metrics_path: /metrics
    authorization:
      credentials_file: /etc/prometheus/secrets/casegraph-metrics/token # a reader's token
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [casegraph] # every pod that matches is sent the token
    relabel_configs:
      - action: keep
        source_labels:
          - __meta_kubernetes_pod_label_app
          - __meta_kubernetes_pod_label_component
          - __meta_kubernetes_pod_container_port_name
        regex: casegraph;serve;http
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
