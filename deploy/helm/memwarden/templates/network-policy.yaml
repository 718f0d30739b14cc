{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "memwarden.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "memwarden.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- with .Values.networkPolicy.ingressFrom }}
    - from: {{ toJson . }}
      ports:
        - {port: 8420, protocol: TCP}
    {{- else }} []
    {{- end }}
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    {{- range .Values.networkPolicy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
