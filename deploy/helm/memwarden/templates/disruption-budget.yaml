apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "memwarden.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "memwarden.selector" . | nindent 6 }}
