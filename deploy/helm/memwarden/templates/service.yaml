apiVersion: v1
kind: Service
metadata:
  {{- include "memwarden.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "memwarden.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8420, targetPort: http}
