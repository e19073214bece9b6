# For `promtool test rules`. Each rule fires for the gate or job that is ill, and not for the one that is well.
rule_files: [../../../packaging/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="weir", instance="ill"}', values: 0x20}
      - {series: 'up{job="weir", instance="well"}', values: 1x20}
      - {series: 'up{job="other", instance="well"}', values: 0x20}
      - {series: 'weir_log_writable{instance="ill"}', values: 0x20}
      - {series: 'weir_log_writable{instance="well"}', values: 1x19 0}
      - {series: 'weir_store_up{instance="ill"}', values: 0x20}
      - {series: 'weir_store_up{instance="well"}', values: 1x19 0}
      - {series: 'weir_store_losses_total{instance="ill"}', values: 0x15 1x4}
      - {series: 'weir_store_losses_total{instance="well"}', values: 0 1x19}
      - {series: 'weir_alerts_total{instance="ill"}', values: 0x15 1x4}
      - {series: 'weir_alerts_total{instance="well"}', values: 0 7x19}
      - {series: 'weir_reloads_total{instance="ill", result="failed"}', values: 0x15 1x4}
      - {series: 'weir_reloads_total{instance="well", result="failed"}', values: 0x20}
      - {series: 'weir_reloads_total{instance="well", result="ok"}', values: 0+1x20}
      - {series: 'weir_decisions_total{job="ill", instance="ill", decision="deny", reason="overloaded"}', values: 0+900x20}
      - {series: 'weir_decisions_total{job="ill", instance="ill", decision="allow", via="http"}', values: 0+600x20}
      - {series: 'weir_decisions_total{job="well", instance="well", decision="deny", reason="port"}', values: 0+120x20}
      - {series: 'weir_decisions_total{job="well", instance="well", decision="allow", via="http"}', values: 0+600x20}
      - {series: 'weir_decisions_total{job="quiet", instance="well", decision="deny", reason="port"}', values: 0+1x20}
      - {series: 'weir_errors_total{job="ill"}', values: 0+120x20}
      - {series: 'weir_errors_total{job="well"}', values: 0+30x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", instance!=""})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WeirDown", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirLogUnwritable", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirRaisedAlert", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirReloadFailed", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirOverloaded", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirStoreDown", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirStoreRestarted", instance="ill"}', value: 1}
      - expr: count by (alertname, job) (ALERTS{alertstate="firing", instance=""})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WeirMostlyDenies", job="ill"}', value: 1}
          - {labels: '{alertname="WeirUpstreamErrors", job="ill"}', value: 1}
