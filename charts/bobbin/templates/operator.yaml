{{- $name := include "bobbin.name" . }}
{{- $gateway := include "bobbin.gateway" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ include "bobbin.namespace" . | quote }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
spec:
  # One holds the Lease and writes; the others stand by.
  replicas: {{ .Values.operator.replicas }}
  # For the API server to find the APIService available.
  minReadySeconds: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "bobbin.selector" (list . "operator") | nindent 6 }}
  template:
    metadata: {{- include "bobbin.podMetadata" (list . "operator" .Values.operator.podAnnotations) | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      {{- include "bobbin.podSettings" (list . .Values.operator) }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "bobbin.selector" (list . "operator") | nindent 14 }}
      containers:
        - name: operator
          {{- include "bobbin.image" . | nindent 10 }}
          args:
            - operator
            - "--listen=[::]:8088"
            - --lease={{ $name }}
            - {{ printf "--lease-duration=%s" .Values.operator.leaseDuration | quote }}
            - --log-format={{ .Values.operator.logFormat }}
            - {{ printf "--spark-image=%s" .Values.spark.image | quote }}
            - --spark-service-account={{ .Values.spark.serviceAccount }}
            {{- range .Values.jobNamespaces }}
            {{- $account := include "bobbin.driverAccount" (list $ .) }}
            {{- if ne $account $.Values.spark.serviceAccount }}
            - --spark-service-account-in={{ .name }}={{ $account }}
            {{- end }}
            {{- end }}
            {{- with .Values.spark.historyServer }}
            - {{ printf "--history-server=%s" . | quote }}
            {{- end }}
            {{- if $gateway }}
            {{- $url := printf "http://%s.%s.svc:8090" $gateway (include "bobbin.namespace" .) }}
            - --gateway={{ $url }}
            - --gateway-token=/var/run/bobbin/token
            {{- if .Values.historyServer.enabled }}
            - --events-url={{ $url }}/events
            {{- end }}
            {{- end }}
            {{- if include "bobbin.servesApi" . }}
            - --tls-secret={{ include "bobbin.namespace" . }}/{{ $name }}-tls
            - "--tls-listen=[::]:8443"
            {{- end }}
            {{- if include "bobbin.admits" . }}
            - --admission
            {{- range include "bobbin.controllers" . | fromJsonArray }}
            - {{ printf "--admission-controller=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- if .Values.shuffleService.enabled }}
            {{- range include "bobbin.shuffleNamespaces" . | fromJsonArray }}
            - --shuffle-namespace={{ . }}
            {{- end }}
            - --shuffle-service-namespace={{ include "bobbin.namespace" . }}
            {{- range include "bobbin.shuffleRoots" . | fromJsonArray }}
            - --shuffle-root={{ . }}
            {{- end }}
            - --shuffle-port={{ int .Values.shuffleService.port }}
            - --shuffle-service-setup={{ include "bobbin.shuffleSetup" . }}
            {{- if include "bobbin.marksNodes" . }}
            - --shuffle-unmark-after=5m
            {{- end }}
            {{- end }}
          env:
            - {name: RUST_LOG, value: {{ .Values.operator.logLevel | quote }}}
            - name: BOBBIN_ADVERTISE_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- if not .Values.web.enabled }}
            - {name: BOBBIN_NO_WEB, value: "true"}
            {{- end }}
          ports:
            - {name: http, containerPort: 8088}
            {{- if include "bobbin.servesApi" . }}
            - {name: https, containerPort: 8443}
          # It answers until the Service has stopped sending to it.
          lifecycle:
            preStop: {sleep: {seconds: 3}}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
          resources: {{- toYaml .Values.operator.resources | nindent 12 }}
          securityContext: {{- include "bobbin.confined" list | nindent 12 }}
          {{- if $gateway }}
          volumeMounts:
            - {name: gateway-token, mountPath: /var/run/bobbin, readOnly: true}
      volumes:
        - name: gateway-token
          projected:
            sources:
              - serviceAccountToken: {audience: gateway.bobbin.dev, path: token}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ include "bobbin.namespace" . | quote }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
spec:
  selector: {{- include "bobbin.selector" (list . "operator") | nindent 4 }}
  ports:
    - {name: http, port: 8088, targetPort: http}
    {{- if include "bobbin.servesApi" . }}
    - {name: https, port: 443, targetPort: https}
    {{- end }}
