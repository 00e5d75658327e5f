apiVersion: v1
kind: Service
{{ include "sexton.metadata" . }}
spec:
  clusterIP: None
  # A replica that is not ready must still be scraped.
  publishNotReadyAddresses: true
  selector:
    {{- include "sexton.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
