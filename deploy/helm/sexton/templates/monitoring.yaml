{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "sexton.metadata" . }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  # With no jobLabel, `job` is the Service's name, which the rules match.
  selector:
    matchLabels:
      {{- include "sexton.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
{{- $matchers := printf "namespace=%q,job=%q" .Release.Namespace (include "sexton.name" .) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "sexton.metadata" . }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace `namespace="sexton",job="sexton"` $matchers | fromYaml | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sexton.name" . }}-dashboard
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- merge (include "sexton.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- (.Files.Glob "files/sexton.json").AsConfig | nindent 2 }}
{{- end }}
