{{- $name := include "bobbin.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ include "bobbin.namespace" . | quote }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
---
# What the operator may do everywhere.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods]
    verbs: [list, watch]
  # Patched as kube-scheduler does, to bind a claim that waits for its first consumer.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  # Patched as kube-scheduler does: a finalizer, then the devices and the pods that use them.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list, watch, patch]
  # From Kubernetes 1.36, writing an allocation to the status also takes resourceclaims/binding.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/binding, resourceclaims/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events, pods/binding]
    verbs: [create]
  # For a new leader to read back the last preemptions.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [bobbin.dev]
    resources: [nodepartitions, queues, scheduledsparkapplications, sparkapplications, sparkconnects]
    verbs: [list, watch]
  - apiGroups: [bobbin.dev]
    resources: [nodepartitions/status, queues/status, scheduledsparkapplications/status, sparkapplications/status, sparkconnects/status]
    verbs: [patch]
  # To be sure of one before its job is created.
  - apiGroups: [bobbin.dev]
    resources: [scheduledsparkapplications, sparkconnects]
    verbs: [get]
  # For the overhead and the priority of the classes that a job names.
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get]
  # For timeToLiveSeconds.
  - apiGroups: [bobbin.dev]
    resources: [sparkapplications]
    verbs: [delete]
  # For the finalizer that lets a deleted queue drain.
  - apiGroups: [bobbin.dev]
    resources: [queues]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ include "bobbin.namespace" . | quote }}}
---
# What the operator may do in job namespaces alone: whoever creates pods can act as any service account there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-launcher
  labels: {{- include "bobbin.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps, pods]
    verbs: [create, delete]
  # For a job's shuffle secret and credentials, and a Spark Connect server's token. Not delete, whose reply can hold the Secret.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # To lift a driver's scheduling gate, to move its deadline, and to stop a sidecar that outlives Spark.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, patch]
  # For the driver's Services, and to ask whether its service account could have created them.
  - apiGroups: [""]
    resources: [services]
    verbs: [create, deletecollection]
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews]
    verbs: [create]
  # To see that the command of a client-mode job is still there.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  # For the exception that failed a driver.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # To be sure that a job has gone before its pods are deleted, and to take a kill off one that is run again.
  # Schedules and Spark Connect servers have theirs created.
  - apiGroups: [bobbin.dev]
    resources: [sparkapplications]
    verbs: [create, get, patch]
---
# What a Spark driver may do in its own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-driver
  labels: {{- include "bobbin.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, patch, delete, deletecollection]
  # The executors' configuration.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, deletecollection]
  # For `bobbin conf` in a notebook's pod.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [bobbin-operator-settings]
    verbs: [get]
  {{- if include "bobbin.shuffleNamespaces" . | fromJsonArray }}
  # There too, for the session's shuffle secret. shuffle-policy.yaml limits which it may create.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
  # Spark looks for claims to reuse before it starts executors, and deletes its own when it stops.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, list, deletecollection]
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "edit" (list "create" "update" "patch" "delete" "deletecollection") }}
---
# Whoever may {{ $role }} a namespace's pods may {{ $role }} its SparkApplications, and what owns them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-{{ $role }}
  labels:
    {{- include "bobbin.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [bobbin.dev]
    resources: [scheduledsparkapplications, sparkapplications, sparkconnects]
    verbs: {{ toJson $verbs }}
  {{- if eq $role "view" }}
  # Airflow reads the state here.
  - apiGroups: [bobbin.dev]
    resources: [sparkapplications/status]
    verbs: [get]
  {{- end }}
{{- end }}
