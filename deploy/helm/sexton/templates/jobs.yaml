{{- $own := .Values.ownJobs | default dict }}
{{- $shipped := dict }}
{{- range $path, $_ := .Files.Glob "files/jobs/*.yaml" }}
  {{- $_ := set $shipped (base $path | trimSuffix ".yaml") $path }}
{{- end }}
{{- range $name, $_ := .Values.jobs }}
  {{- if not (hasKey $shipped $name) }}
    {{- fail (printf "jobs.%s is not a shipped job. They are: %s. A job of your own goes under ownJobs" $name (keys $shipped | sortAlpha | join ", ")) }}
  {{- end }}
{{- end }}

{{- range $name, $path := $shipped }}
{{- $values := get $.Values.jobs $name | default dict }}
{{- if dig "enabled" (and (eq $name "cns-operation-requests") (empty $.Values.install)) $values }}
{{- $file := $.Files.Get $path | fromYaml }}
{{- $permissions := dict }}
{{- $unknown := $values.params | default dict }}
{{- range $job := $file.items | default (list $file) }}
  {{- $fullName := print $job.metadata.name (include "sexton.suffix" $) }}
  {{- if and (hasKey $own $fullName) (dig $fullName "enabled" true $own) }}
    {{- fail (printf "ownJobs.%s has the name of a shipped job that is enabled. Rename it, or set jobs.%s.enabled to false" $fullName $name) }}
  {{- end }}
  {{- $spec := mergeOverwrite $job.spec (pick $values "dryRun" "suspend" "triggers" "limits" | deepCopy) }}
  {{- range $param, $value := $values.params }}
    {{- if hasKey ($spec.params | default dict) $param }}
      {{- $default := get $spec.params $param }}
      {{- if ne (kindOf $value | replace "int64" "float64") (kindOf $default) }}
        {{- fail (printf "jobs.%s.params.%s must be of the same type as its default, %s" $name $param (toJson $default)) }}
      {{- end }}
      {{- $_ := set $spec.params $param $value }}
      {{- $unknown = omit $unknown $param }}
    {{- end }}
  {{- end }}
  {{- $_ := include "sexton.addPermissions" (dict "root" $ "spec" $spec "permissions" $permissions) }}
---
apiVersion: {{ $job.apiVersion }}
kind: {{ $job.kind }}
{{ include "sexton.jobMetadata" (dict "root" $ "name" $fullName "approved" $values.approved) }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- with $unknown }}{{ fail (printf "%s has no param %s" $name (keys . | sortAlpha | join ", ")) }}{{ end }}
{{- include "sexton.jobRoles" (dict "root" $ "name" $name "permissions" $permissions "allowClusterWide" ($values.allowClusterWide | default list)) }}
{{- end }}
{{- end }}
