{{- /* Each matches as little as it can, since what it matches is refused while no replica answers. */}}
{{- if include "bobbin.admits" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "bobbin.webhookName" . }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
webhooks:
  - {{- include "bobbin.webhook" (list "applications" "/mutate") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [bobbin.dev], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [scheduledsparkapplications, sparkapplications, sparkconnects]}
    matchConditions:
      - {{- include "bobbin.notAnOwnersJob" . | nindent 8 }}
      - name: changes-spec-or-stamp
        expression: >-
          oldObject == null || object.?spec != oldObject.?spec ||
          ['bobbin.dev/user', 'bobbin.dev/groups'].exists(key,
            object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
  - {{- include "bobbin.webhook" (list "pods" "/mutate") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
    matchConditions:
      - name: ours
        expression: object.?spec.?schedulerName.orValue('') == 'bobbin'
      - name: new-or-restated
        expression: >-
          oldObject == null || ['bobbin.dev/app', 'bobbin.dev/groups'].exists(key,
            object.metadata.?annotations[?key].hasValue() &&
            object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]) ||
          (oldObject.metadata.?annotations[?'bobbin.dev/partition'].hasValue() &&
            (object.spec.?affinity != oldObject.spec.?affinity ||
              size(object.spec.?tolerations.orValue([])) < size(oldObject.spec.?tolerations.orValue([]))))
      # It copies the stamp of the SparkApplication.
      - name: not-by-the-operator
        expression: request.userInfo.username != '{{ include "bobbin.operatorUser" . }}'
  - {{- include "bobbin.webhook" (list "workloads" "/mutate") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [replicationcontrollers]}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [cronjobs, jobs]}
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets, deployments, replicasets, statefulsets]
    matchConditions:
      - name: ours
        expression: >-
          object.?spec.?template.or(object.?spec.?jobTemplate.?spec.?template).?spec.?schedulerName.orValue('') == 'bobbin'
      - name: changes-template
        expression: >-
          oldObject == null || object.?spec.?template != oldObject.?spec.?template ||
          object.?spec.?jobTemplate.?spec.?template != oldObject.?spec.?jobTemplate.?spec.?template
      - name: not-by-a-controller
        expression: {{ printf "!(request.userInfo.username in %s)" (include "bobbin.controllers" .) | quote }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "bobbin.webhookName" . }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
webhooks:
  - {{- include "bobbin.webhook" (list "applications" "/validate") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [bobbin.dev], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [scheduledsparkapplications, sparkapplications, sparkconnects]}
    matchConditions:
      - {{- include "bobbin.notAnOwnersJob" . | nindent 8 }}
      - {name: changes-spec, expression: "oldObject == null || object.?spec != oldObject.?spec"}
  - {{- include "bobbin.webhook" (list "orders" "/orders") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [bobbin.dev], apiVersions: [v1alpha1], operations: [UPDATE], resources: [sparkapplications]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
    matchConditions:
      - name: ours
        expression: request.kind.kind != 'Pod' || object.?spec.?schedulerName.orValue('') == 'bobbin'
      - name: changes-an-order
        expression: >-
          {{ include "bobbin.orders" . }}.exists(key,
            object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
      - name: not-by-the-operator
        expression: request.userInfo.username != '{{ include "bobbin.operatorUser" . }}'
  - {{- include "bobbin.webhook" (list "queues" "/validate") | nindent 4 }}
    # The scheduler passes an invalid spec over, and says so in its status.
    failurePolicy: Ignore
    rules:
      - {apiGroups: [bobbin.dev], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [nodepartitions, queues]}
    matchConditions:
      - {name: changes-spec, expression: "oldObject == null || object.?spec != oldObject.?spec"}
{{- end }}
