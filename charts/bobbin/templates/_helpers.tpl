{{/* Short enough to take a suffix. */}}
{{- define "bobbin.name" -}}
{{- ternary .Release.Name (printf "%s-bobbin" .Release.Name) (contains "bobbin" .Release.Name) | trunc 45 | trimSuffix "-" -}}
{{- end }}

{{/*
Where the operator and the node pods run. Templates use this, and never the release's namespace: a driver can create
pods under any service account of its own namespace, so the operator keeps out of those where jobs run.
*/}}
{{- define "bobbin.namespace" -}}
{{- $free := list .Release.Namespace "bobbin" "bobbin-system" }}
{{- range .Values.jobNamespaces }}
{{- $free = without $free .name }}
{{- end }}
{{- first $free | required "jobNamespaces leaves the operator no namespace: pass --namespace with one where no jobs run" }}
{{- end }}

{{/* Nothing unless this release created the object or took it on. Takes (list $ LIVE_OBJECT). */}}
{{- define "bobbin.owns" -}}
{{- $annotations := dig "metadata" "annotations" dict (last .) }}
{{- $release := (first .).Release }}
{{- if and (eq (get $annotations "meta.helm.sh/release-name") $release.Name) (eq (get $annotations "meta.helm.sh/release-namespace") $release.Namespace) -}}
true
{{- end }}
{{- end }}

{{/*
The service account that the chart creates for a job namespace's drivers. Where somebody else's has the usual name, it
is one named after the release, and stays that. Takes (list $ ENTRY_OF_JOB_NAMESPACES).
*/}}
{{- define "bobbin.driverAccount" -}}
{{- $root := first . }}
{{- $namespace := (last .).name }}
{{- $usual := (last .).serviceAccount | default $root.Values.spark.serviceAccount }}
{{- $spare := printf "%s-driver" (include "bobbin.name" $root) }}
{{- $live := lookup "v1" "ServiceAccount" $namespace $usual }}
{{- $isTaken := and $live (not (include "bobbin.owns" (list $root $live))) }}
{{- $usesSpare := include "bobbin.owns" (list $root (lookup "v1" "ServiceAccount" $namespace $spare)) }}
{{- if or $isTaken $usesSpare }}{{ $spare }}{{ else }}{{ $usual }}{{ end }}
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

{{/* The pod settings that every workload takes, indented for a pod template. Takes (list $ VALUES). */}}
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

{{/* The staging store's name, or nothing if there is none. An earlier release's values, reused, have no `staging`. */}}
{{- define "bobbin.stagingStore" -}}
{{- if (.Values.staging).enabled }}{{ include "bobbin.name" . }}-staging{{ end }}
{{- end }}

{{/* The gateway's name, or nothing if there is none. It is reached through the operator's web routes. */}}
{{- define "bobbin.gateway" -}}
{{- if and (.Values.gateway).enabled .Values.web.enabled }}{{ include "bobbin.name" . }}-gateway{{ end }}
{{- end }}

{{/*
The claim that holds logs, or nothing. With no default StorageClass, a claim would keep the gateway from starting.
`helm template` can't see the cluster, and then one is taken to exist.
*/}}
{{- define "bobbin.logClaim" -}}
{{- $logs := .Values.logs }}
{{- $name := printf "%s-logs" (include "bobbin.name" .) }}
{{- $hasClass := or $logs.storageClassName (not (lookup "v1" "Namespace" "" "kube-system")) (lookup "v1" "PersistentVolumeClaim" (include "bobbin.namespace" .) $name) }}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
{{- $hasClass = or $hasClass (eq (dig "metadata" "annotations" "storageclass.kubernetes.io/is-default-class" "" .) "true") }}
{{- end }}
{{- if and $logs.persistent (not $logs.s3.url) }}{{ $logs.claimName | default (ternary $name "" (not (not $hasClass))) }}{{ end }}
{{- end }}

{{- /* A quantity such as 10Gi, as a number. */}}
{{- define "bobbin.bytes" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "Ki" 0x400 "Mi" 0x100000 "Gi" 0x40000000 "Ti" 0x10000000000 "Pi" 0x4000000000000 }}
{{- mulf (regexFind "^[0-9.]+" (toString .)) (get $units (regexFind "[a-zA-Z]*$" (toString .))) }}
{{- end }}
