{{/* Nothing if there is no webhook. */}}
{{- define "bobbin.admits" -}}
{{- if .Values.admission.enabled }}true{{ end }}
{{- end }}

{{/* Nothing if there is no APIService, and so no TLS port. */}}
{{- define "bobbin.servesApi" -}}
{{- if or .Values.admission.enabled .Values.web.enabled }}true{{ end }}
{{- end }}

{{/* Webhooks are called in the order of their names, and ours must see the schedulerName that another sets. */}}
{{- define "bobbin.webhookName" -}}
zz-{{ include "bobbin.name" . }}
{{- end }}

{{- define "bobbin.operatorUser" -}}
system:serviceaccount:{{ include "bobbin.namespace" . }}:{{ include "bobbin.name" . }}
{{- end }}

{{/* A match condition. The operator gives a job the stamp of the schedule or server that owns it, which was reviewed. */}}
{{- define "bobbin.notAnOwnersJob" -}}
name: not-created-by-the-operator
expression: oldObject != null || request.userInfo.username != '{{ include "bobbin.operatorUser" . }}'
{{- end }}

{{/* The users that are trusted to carry a template's stamp on, as a JSON list. */}}
{{- define "bobbin.controllers" -}}
{{- $users := list "system:kube-controller-manager" }}
{{- range list "cronjob" "daemon-set" "deployment" "job" "replicaset" "replication" "statefulset" }}
{{- $users = append $users (printf "system:serviceaccount:kube-system:%s-controller" .) }}
{{- end }}
{{- concat $users .Values.admission.controllers | toJson }}
{{- end }}

{{/* The annotations that move an application, set its priority and kill it, as a CEL list. */}}
{{- define "bobbin.orders" -}}
['bobbin.dev/moved-to', 'bobbin.dev/set-priority', 'bobbin.dev/killed-by']
{{- end }}

{{/*
What every webhook has. Takes (list NAME PATH). An API server shows a webhook no credentials, so it calls itself, and
passes the review on to the operator's APIService with its client certificate.
*/}}
{{- define "bobbin.webhook" -}}
name: {{ first . }}.bobbin.dev
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: 10
clientConfig:
  service:
    name: kubernetes
    namespace: default
    path: /apis/operator.bobbin.dev/v1/admissionreviews{{ last . }}
{{- end }}

{{/* A binding that enforces the policy of the same name. Takes (list $ NAME). */}}
{{- define "bobbin.enforce" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ last . }}
  labels: {{- include "bobbin.labels" (first .) | nindent 4 }}
spec:
  policyName: {{ last . }}
  validationActions: [Deny]
{{- end }}
