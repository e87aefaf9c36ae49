{{/* Short enough to take a suffix. */}}
{{- define "bobbin.name" -}}
{{- ternary .Release.Name (printf "%s-bobbin" .Release.Name) (contains "bobbin" .Release.Name) | trunc 45 | trimSuffix "-" -}}
{{- end }}

{{- define "bobbin.labels" -}}
app.kubernetes.io/name: bobbin
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "bobbin.selector" -}}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
bobbin.dev/component: {{ last . }}
{{- end }}

{{/* A pod template's metadata. Takes (list $ COMPONENT ANNOTATIONS). */}}
{{- define "bobbin.podMetadata" -}}
labels:
  app.kubernetes.io/name: bobbin
  {{- include "bobbin.selector" (initial .) | nindent 2 }}
{{- with last . }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The pod settings that both workloads take, indented for a pod template. Takes (list $ VALUES). */}}
{{- define "bobbin.podSettings" -}}
{{- $settings := pick (last .) "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- range $key, $value := set $settings "imagePullSecrets" (first .).Values.imagePullSecrets }}
{{- if $value }}
{{- toYaml (dict $key $value) | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "bobbin.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* A container's security context. Takes the capabilities that it keeps. */}}
{{- define "bobbin.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
  {{- with . }}
  add: {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The annotations of what an uninstall must leave behind. */}}
{{- define "bobbin.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Delete=false,Prune=false
{{- end }}
