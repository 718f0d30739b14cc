apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "memwarden.name" . }}-init
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    spec:
      {{- include "memwarden.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: init
          args: [init]
          {{- include "memwarden.container" . | nindent 10 }}
          envFrom:
            - secretRef: {name: {{ .Values.secrets.gateway | quote }}}
            {{- with .Values.secrets.owner }}
            - secretRef: {name: {{ . | quote }}}
            {{- end }}
