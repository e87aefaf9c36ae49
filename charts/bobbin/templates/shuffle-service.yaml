{{- if .Values.shuffleService.enabled }}
{{- $name := printf "%s-shuffle" (include "bobbin.name" .) }}
{{- $service := .Values.shuffleService }}
{{- $image := $service.image | default .Values.spark.image }}
{{- /* No application's id starts with a dot, so no executor can mount it and the cleaner leaves it. */}}
{{- $database := printf "%s/.service" $service.root }}
{{- $fixed := dict "spark.local.dir" $database "spark.shuffle.service.db.enabled" "true" "spark.shuffle.service.port" (int $service.port | toString) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "bobbin.selector" (list . "shuffle-service") | nindent 6 }}
  template:
    metadata: {{- include "bobbin.podMetadata" (list . "shuffle-service" $service.podAnnotations) | nindent 6 }}
    spec:
      # Spark looks for the service at the address of the executor that wrote the data, which is the node's.
      hostNetwork: true
      serviceAccountName: {{ $name }}
      # Only the cleaner gets a token: the service takes requests from anyone who reaches its port.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      {{- include "bobbin.podSettings" (list . $service) }}
      initContainers:
        # The kubelet makes each application's subPath with the root's mode. The cleaner deletes what it finds
        # in the root, so a directory that holds others' files is refused.
        - name: prepare-root
          image: {{ $image | quote }}
          command:
            - sh
            - -ec
            - |
              cd {{ $service.root }}
              if [ ! -d {{ $database }} ] && ls -A | grep -qvx lost+found; then
                echo "{{ $service.root }} holds other files: set shuffleService.root to an empty directory" >&2
                exit 1
              fi
              chmod 0777 .
              mkdir -p {{ $database }}
              chown -R {{ int $service.runAsUser }} {{ $database }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml $service.resources | nindent 12 }}
          securityContext:
            runAsUser: 0
            {{- include "bobbin.confined" (list "CHOWN" "DAC_OVERRIDE" "FOWNER") | nindent 12 }}
          volumeMounts:
            - {name: shuffle, mountPath: {{ $service.root | quote }}}
      containers:
        - name: service
          image: {{ $image | quote }}
          command:
            - sh
            - -c
            - exec "$SPARK_HOME/bin/spark-class" org.apache.spark.deploy.ExternalShuffleService
          env:
            - {name: SPARK_LOCAL_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: SPARK_DAEMON_MEMORY, value: {{ $service.heap | quote }}}
            - name: SPARK_SHUFFLE_OPTS
              value: |-
                {{- range $key, $value := merge $fixed ($service.sparkConf | default dict) }}
                -D{{ $key }}={{ quote $value }}
                {{- end }}
          ports:
            - {name: shuffle, containerPort: {{ int $service.port }}}
          startupProbe:
            tcpSocket: {port: shuffle}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            tcpSocket: {port: shuffle}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: shuffle}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml $service.resources | nindent 12 }}
          securityContext:
            runAsNonRoot: true
            runAsUser: {{ int $service.runAsUser }}
            {{- include "bobbin.confined" list | nindent 12 }}
          volumeMounts:
            - {name: shuffle, mountPath: {{ $service.root | quote }}}
            - {name: tmp, mountPath: /tmp}
        - name: cleaner
          {{- include "bobbin.image" . | nindent 10 }}
          args:
            - shuffle-cleaner
            - --root={{ $service.root }}
            - --interval={{ $service.cleaner.interval }}
            - --keep-unclaimed={{ $service.cleaner.keepUnclaimed }}
          resources: {{- toYaml $service.cleaner.resources | nindent 12 }}
          # It deletes files that executors wrote under any uid.
          securityContext:
            runAsUser: 0
            {{- include "bobbin.confined" (list "DAC_OVERRIDE" "FOWNER") | nindent 12 }}
          volumeMounts:
            - {name: shuffle, mountPath: {{ $service.root | quote }}}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - name: shuffle
          hostPath: {path: {{ $service.root | quote }}, type: DirectoryOrCreate}
        - name: tmp
          emptyDir: {}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
              - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
