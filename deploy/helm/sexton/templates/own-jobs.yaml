{{- range $name, $job := .Values.ownJobs }}
{{- if dig "enabled" true $job }}
{{- /* In the patch of an upgrade, null removes a key. An empty selector would then select everything. */}}
{{- with regexFind `"[^"\\]+":null[,}]` (omit $job.spec "rules" "params" | toJson) }}
  {{- fail (printf "ownJobs.%s.spec has the key %s with no value" $name (regexFind `".*"` .)) }}
{{- end }}
---
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
{{ include "sexton.jobMetadata" (dict "root" $ "name" $name "approved" $job.approved) }}
{{- /* As JSON, since Helm would trim the end of a YAML block, and remove "<no value>" from it. */}}
spec:
  {{- toPrettyJson $job.spec | nindent 2 }}
{{- range $namespace, $rules := merge (dict "" $job.clusterRules) ($job.namespaceRules | default dict) }}
  {{- if $rules }}
    {{- include "sexton.role" (dict "root" $ "name" (print "own-job:" $name) "namespace" $namespace "rules" $rules) }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
