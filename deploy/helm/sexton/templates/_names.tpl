{{- define "sexton.suffix" -}}
{{ with .Values.install }}-{{ . }}{{ end }}
{{- end }}

{{- define "sexton.name" -}}
sexton{{ include "sexton.suffix" . }}
{{- end }}

{{- define "sexton.selector" -}}
app.kubernetes.io/name: sexton
app.kubernetes.io/instance: {{ include "sexton.name" . }}
{{- end }}

{{- define "sexton.labels" -}}
{{ include "sexton.selector" . }}
sexton.dev/keep: "true"
{{- end }}

{{/* The metadata of an object in the release's namespace, ending with its labels. */}}
{{- define "sexton.metadata" -}}
metadata:
  name: {{ include "sexton.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sexton.labels" . | nindent 4 }}
{{- end }}

{{/* The metadata of a SextonJob that this release runs. Takes root, name and approved. */}}
{{- define "sexton.jobMetadata" -}}
metadata:
  name: {{ quote .name }}
  labels:
    {{- include "sexton.labels" .root | nindent 4 }}
    {{- with .root.Values.install }}
    sexton.dev/install: {{ quote . }}
    {{- end }}
  {{- with .approved }}
  annotations:
    sexton.dev/approved: {{ quote . }}
  {{- end }}
{{- end }}

{{/* A role and its binding to the service account. Takes root, name, rules and namespace (empty for the cluster). */}}
{{- define "sexton.role" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $account := include "sexton.name" .root }}
{{- $metadata := dict "name" (printf "%s:%s" $account .name) "labels" (include "sexton.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name }}
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
