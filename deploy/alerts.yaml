# Prometheus alert rules. Add this file to `rule_files`, and fit the floors to your traffic.
#
# A burst is five minutes that pass a floor, and have over five times the usual number: that of
# an average five minutes in the six hours before.
groups:
  - name: memwarden
    rules:
      - alert: MemwardenBurstOfReveals
        expr: |
          sum by (job) (increase(memwarden_revealed_memories_total[5m])) > 200
          unless
          sum by (job) (increase(memwarden_revealed_memories_total[5m]))
            <= 5 * sum by (job) (increase(memwarden_revealed_memories_total[6h] offset 5m)) / 72
        labels: {severity: warning}
        annotations:
          summary: Far more personal data is being revealed than usual.
          description: See who with `memwarden audit log --operation reveal`.

      - alert: MemwardenBurstOfDenials
        expr: |
          sum by (job) (increase(memwarden_denials_total[5m])) > 50
          unless
          sum by (job) (increase(memwarden_denials_total[5m]))
            <= 5 * sum by (job) (increase(memwarden_denials_total[6h] offset 5m)) / 72
        labels: {severity: warning}
        annotations:
          summary: Far more requests are being denied than usual.
          description: See whose with `memwarden audit log --decision denied`.
