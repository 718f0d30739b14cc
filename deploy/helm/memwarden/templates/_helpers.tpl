{{- define "memwarden.name" -}}
{{ ternary .Release.Name (printf "%s-memwarden" .Release.Name) (contains "memwarden" .Release.Name) | trunc 55 | trimSuffix "-" }}
{{- end }}

{{- define "memwarden.selector" -}}
app.kubernetes.io/name: memwarden
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/component: gateway
{{- end }}

{{- define "memwarden.metadata" -}}
name: {{ include "memwarden.name" . }}
labels:
  {{- include "memwarden.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* What the gateway's pods and the migration job share. Service links would set MEMWARDEN_PORT to a URL. */}}
{{- define "memwarden.pod" -}}
automountServiceAccountToken: {{ hasKey .Values.settings "transit_kubernetes_role" }}
{{- with .Values.serviceAccountName }}
serviceAccountName: {{ . | quote }}
{{- end }}
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
volumes:
  - {name: data, emptyDir: {}}
  - {name: tmp, emptyDir: {}}
  {{- range .Values.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
  {{- with .Values.secrets.tls }}
  - {name: tls, secret: {secretName: {{ . | quote }}, defaultMode: 288}}
  {{- end }}
{{- end }}

{{/* A pod's folder is lost with the pod, so the root key must never be made there. */}}
{{- define "memwarden.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: data, mountPath: /data}
  - {name: tmp, mountPath: /tmp}
  {{- range .Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
  {{- if .Values.secrets.tls }}
  - {name: tls, mountPath: /tls, readOnly: true}
  {{- end }}
env:
  - {name: MEMWARDEN_DATA, value: /data/none}
  {{- $required := list "MEMWARDEN_DATABASE_URL" "MEMWARDEN_VAULT_URL" "MEMWARDEN_LEDGER_URL" }}
  {{- if not (or .Values.settings.kms_alias .Values.settings.transit_url) }}
  {{- $required = append $required "MEMWARDEN_TRANSIT_URL" }}
  {{- end }}
  {{- range $required }}
  - name: {{ . }}
    valueFrom: {secretKeyRef: {name: {{ $.Values.secrets.gateway | quote }}, key: {{ . }} }}
  {{- end }}
  {{- range $name, $value := .Values.settings }}
  - name: MEMWARDEN_{{ upper $name }}
    value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
  {{- end }}
  {{- if .Values.secrets.tls }}
  - {name: MEMWARDEN_TLS_CERT_FILE, value: /tls/tls.crt}
  - {name: MEMWARDEN_TLS_KEY_FILE, value: /tls/tls.key}
  {{- end }}
{{- end }}
