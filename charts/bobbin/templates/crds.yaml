{{- /* Templates, since Helm never upgrades a chart's crds/. files/crds links to the generated ones. */}}
{{- if .Values.crds.install }}
{{- $files := .Files.Glob "files/crds/*.yaml" }}
{{- if not $files }}
{{- fail "files/crds is empty: check the repository out with symbolic links, or use a packaged chart" }}
{{- end }}
{{- $metadata := dict "annotations" (include "bobbin.keep" . | fromYaml) "labels" (include "bobbin.labels" . | fromYaml) }}
{{- range $path, $_ := $files }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" $metadata) | toYaml }}
{{- end }}
{{- end }}
