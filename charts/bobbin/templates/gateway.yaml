{{- $name := include "bobbin.gateway" . }}
{{- if and (.Values.historyServer).enabled (not $name) }}
{{- fail "historyServer.enabled needs the gateway: set gateway.enabled=true and web.enabled=true" }}
{{- end }}
{{- if $name }}
{{- $logs := .Values.logs }}
{{- $history := .Values.historyServer }}
{{- $namespace := include "bobbin.namespace" . }}
{{- $claim := include "bobbin.logClaim" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
spec:
  # Two pods would both write every log.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "bobbin.selector" (list . "gateway") | nindent 6 }}
  template:
    metadata: {{- include "bobbin.podMetadata" (list . "gateway" .Values.gateway.podAnnotations) | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- include "bobbin.podSettings" (list . .Values.gateway) }}
      containers:
        - name: gateway
          {{- include "bobbin.image" . | nindent 10 }}
          args:
            - gateway
            - "--listen=[::]:8090"
            - "--ui-listen=[::]:18088"
            - {{ printf "--ui-url=%s" .Values.gateway.uiUrl | quote }}
            - --service={{ $namespace }}/{{ $name }}:api
            - --operator={{ include "bobbin.operatorUser" . }}
            {{- range .Values.jobNamespaces }}
            - --namespace={{ .name }}
            {{- end }}
            - {{ printf "--store=%s" ($logs.s3.url | default "/logs") | quote }}
            - --size={{ $logs.size }}
            - --job-size={{ $logs.jobSize }}
            - --maximum-age={{ $logs.maximumAge }}
            {{- if $history.enabled }}
            - --history-directory=/history
            {{- end }}
            {{- with .Values.spark.historyServer }}
            - {{ printf "--history-server=%s" . | quote }}
            {{- end }}
            - --log-format={{ .Values.operator.logFormat }}
          env:
            - {name: RUST_LOG, value: {{ .Values.operator.logLevel | quote }}}
            {{- with $logs.s3.endpoint }}
            - {name: AWS_ENDPOINT, value: {{ quote . }}}
            - {name: AWS_ALLOW_HTTP, value: {{ hasPrefix "http:" . | quote }}}
            {{- end }}
            {{- with $logs.s3.region }}
            - {name: AWS_REGION, value: {{ quote . }}}
            {{- end }}
          {{- with $logs.s3.secretName }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: api, containerPort: 8090}
            - {name: ui, containerPort: 18088}
          readinessProbe:
            tcpSocket: {port: api}
            periodSeconds: 2
          resources: {{- toYaml .Values.gateway.resources | nindent 12 }}
          securityContext: {{- include "bobbin.confined" list | nindent 12 }}
          volumeMounts:
            - {name: logs, mountPath: /logs}
            {{- if $history.enabled }}
            - {name: history, mountPath: /history}
        - name: history-server
          image: {{ $history.image | default .Values.spark.image | quote }}
          command: [/opt/spark/bin/spark-class, org.apache.spark.deploy.history.HistoryServer]
          env:
            # It has no login, so only the gateway may reach it.
            - {name: SPARK_LOCAL_IP, value: 127.0.0.1}
            - {name: SPARK_DAEMON_MEMORY, value: {{ quote $history.heap }}}
            - name: SPARK_HISTORY_OPTS
              value: >-
                -Dspark.history.fs.logDirectory=file:/history -Dspark.history.fs.update.interval=1s
                -Dspark.history.retainedApplications=5 -Dspark.history.fs.endEventReparseChunkSize=0
          resources: {{- toYaml $history.resources | nindent 12 }}
          securityContext:
            runAsUser: 185
            {{- include "bobbin.confined" list | nindent 12 }}
          volumeMounts:
            - {name: history, mountPath: /history, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            # It reads what tenants have written, so this keeps the gateway's token from it.
            - {name: scratch, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- end }}
      volumes:
        - name: logs
          {{- if $claim }}
          persistentVolumeClaim: {claimName: {{ quote $claim }}}
          {{- else }}
          emptyDir: {sizeLimit: {{ $logs.size }}}
          {{- end }}
        {{- if $history.enabled }}
        - {name: history, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
        {{- end }}
{{- if and $claim (not $logs.claimName) }}
{{- /* Kubernetes lets a claim neither shrink nor change its class. */}}
{{- $live := (lookup "v1" "PersistentVolumeClaim" $namespace $claim).spec | default dict }}
{{- $size := dig "resources" "requests" "storage" $logs.size $live }}
{{- if gt (include "bobbin.bytes" $logs.size | float64) (include "bobbin.bytes" $size | float64) }}
{{- $size = $logs.size }}
{{- end }}
{{- if and $logs.storageClassName $live.storageClassName (ne $logs.storageClassName $live.storageClassName) }}
{{- fail (printf "logs.storageClassName is %s, but the claim %s has the class %s, which can't change. Keep that class, or name another claim in logs.claimName" $logs.storageClassName $claim $live.storageClassName) }}
{{- end }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $claim }}
  namespace: {{ quote $namespace }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
  annotations: {{- include "bobbin.keep" . | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $logs.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources: {requests: {storage: {{ $size }}}}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
spec:
  selector: {{- include "bobbin.selector" (list . "gateway") | nindent 4 }}
  # A History Server that fails makes the pod unready, and must not take logs and UIs with it.
  publishNotReadyAddresses: true
  ports:
    - {name: api, port: 8090, targetPort: api}
    - {name: ui, port: 18088, targetPort: ui}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
  {{- with .Values.gateway.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  # So that a namespace is not shown the logs of an earlier one of its name.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-logs
  labels: {{- include "bobbin.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- range .Values.jobNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-logs
  namespace: {{ quote .name }}
  labels: {{- include "bobbin.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-logs}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $namespace }}}
{{- end }}
---
# For `bobbin ui`. All else on that port takes a token, and each UI behind the tunnel takes a ticket.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-tunnel
  namespace: {{ quote $namespace }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["{{ $name }}:api"], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-tunnel
  namespace: {{ quote $namespace }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-tunnel}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
{{- end }}
