# For `promtool test rules`: six steady hours, and then a burst of each kind.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'memwarden_revealed_memories_total{job="m"}', values: 0+100x400 42000+2000x10}
      - {series: 'memwarden_denials_total{job="m"}', values: 0+0x400 30+30x10}
    alert_rule_test:
      - {eval_time: 400m, alertname: MemwardenBurstOfReveals, exp_alerts: []}
      - {eval_time: 400m, alertname: MemwardenBurstOfDenials, exp_alerts: []}
      - eval_time: 405m
        alertname: MemwardenBurstOfReveals
        exp_alerts:
          - exp_labels: {job: m, severity: warning}
            exp_annotations:
              summary: Far more personal data is being revealed than usual.
              description: See who with `memwarden audit log --operation reveal`.
      - eval_time: 405m
        alertname: MemwardenBurstOfDenials
        exp_alerts:
          - exp_labels: {job: m, severity: warning}
            exp_annotations:
              summary: Far more requests are being denied than usual.
              description: See whose with `memwarden audit log --decision denied`.
