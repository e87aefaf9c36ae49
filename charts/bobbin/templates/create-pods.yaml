{{- /*
The operator creates a job's driver with its own rights, so the author must have had them. Even to resume a job, or to
have it retried, is to have pods created. The API server checks this itself, so it holds without the webhook.
*/}}
{{- $name := printf "%s-authors" (include "bobbin.name" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [bobbin.dev], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [scheduledsparkapplications, sparkapplications, sparkconnects]}
  matchConditions:
    - {name: changes-spec, expression: "oldObject == null || object.?spec != oldObject.?spec"}
  validations:
    - messageExpression: >-
        'User ' + request.userInfo.username + ' may not create pods in namespace ' + request.namespace +
        ', so may not have Bobbin create them. Ask for that right, which the role edit has.'
      reason: Forbidden
      expression: authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()
---
{{ include "bobbin.enforce" (list . $name) }}
