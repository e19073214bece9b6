# Prometheus alert rules for gates that run with --metrics. Name this file under rule_files, or use it as the spec of a
# PrometheusRule. WeirDown takes each job with "weir" in its name for a gate.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: up{job=~".*weir.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The gate {{ $labels.instance }} does not answer, so its clients may have no network."
      - alert: WeirLogUnwritable
        expr: weir_log_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit log, and refuses new traffic. Check its disk or pipe."
      - alert: WeirRaisedAlert
        expr: increase(weir_alerts_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} saw a metadata attempt, a misused credential or a limit. Run weir log --alerts."
      - alert: WeirReloadFailed
        expr: increase(weir_reloads_total{result="failed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a new policy, and kept the old one. Run weir log --event reload."
      - alert: WeirOverloaded
        expr: sum by (job, instance) (rate(weir_decisions_total{reason="overloaded"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses traffic at one of its bounds. Run weir log --reason overloaded."
      - alert: WeirMostlyDenies
        expr: |
          sum by (job) (rate(weir_decisions_total{decision="deny"}[5m])) > 1
          and sum by (job) (rate(weir_decisions_total{decision="deny"}[5m]))
            > 0.5 * sum by (job) (rate(weir_decisions_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} denies more than half of its traffic. Run weir log summary --denied."
      - alert: WeirUpstreamErrors
        expr: |
          sum by (job) (rate(weir_errors_total[5m])) > 0.1
          and sum by (job) (rate(weir_errors_total[5m]))
            > 0.1 * sum by (job) (rate(weir_decisions_total{decision!="deny", via!="dns"}[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "More than a tenth of what {{ $labels.job }} allows ends in an error. Run weir log --event end."
      - alert: WeirStoreDown
        expr: weir_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store. Budgeted traffic will stop, and no revocation arrives."
      - alert: WeirStoreRestarted
        expr: increase(weir_store_losses_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} found its store empty or restarted. Check the store's persistence."
