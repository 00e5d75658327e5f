{{- if and .Values.archive.enabled (not .Values.archive.existingClaim) }}
{{- if gt (int .Values.replicas) 1 }}
  {{- fail "any replica may lead, so they must share the archive: set archive.existingClaim to a ReadWriteMany claim, or replicas to 1" }}
{{- end }}
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "sexton.metadata" . }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.archive.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.archive.size }}
{{- end }}
