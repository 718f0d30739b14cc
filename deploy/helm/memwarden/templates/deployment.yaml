{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.secrets.tls) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "memwarden.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "memwarden.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "memwarden.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "memwarden.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add 45 (.Values.settings.drain_seconds | default 0) }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "memwarden.selector" . | nindent 14 }}
      containers:
        - name: gateway
          args: [serve]
          {{- include "memwarden.container" . | nindent 10 }}
          envFrom:
            - secretRef: {name: {{ .Values.secrets.gateway | quote }}}
          ports:
            - {name: http, containerPort: 8420}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 330  # a replica waits ten minutes for its database
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
