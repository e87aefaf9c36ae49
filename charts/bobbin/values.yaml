# The operator's image, built from the Dockerfile. None is published: see docs/install.md.
image:
  repository: bobbin
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# For the chart's own pods, as [{name: ...}].
imagePullSecrets: []

crds:
  # Install and upgrade the CRDs with the release. An uninstall leaves them, and so every queue and job.
  install: true

# Where SparkApplications run. Each namespace gets the drivers' service account, and is created if missing.
# `shuffleService: false` makes its jobs track their shuffles instead.
# `requireBobbin: true` refuses its pods that name a node or another scheduler.
# `serviceAccount` replaces spark.serviceAccount there, and `podSecurity` is its Pod Security level.
jobNamespaces:
  - name: default
    requireBobbin: false

# The webhook, which makes a job its authenticated sender's and refuses what could never run: see docs/install.md.
admission:
  # Without it, the user and groups that a job states are trusted.
  enabled: true
  # Users, beside Kubernetes' own controllers, that are trusted to say whose the pods are that they create.
  controllers: []

# Who may read Queues and NodePartitions, as `bobbin plan` and `conf` do, and `submit` to find an upload path. They are
# RBAC subjects, such as {kind: Group, name: "system:authenticated"}. Readers see every queue's Spark defaults.
queueReaders: []

web:
  # The page, and the routes that YARN's clients and `bobbin explain`, `top` and `list` read: see docs/reference/http.md.
  enabled: true

spark:
  # For jobs that name no image.
  image: apache/spark:4.1.2
  # The service account of drivers that name none. Where somebody else's has this name, the chart creates bobbin-driver.
  serviceAccount: spark
  # The History Server that jobs' statuses link to, such as https://history.example.com, with no user:password@.
  historyServer: ""

operator:
  # One leads, and the others stand by with the whole cluster in memory.
  replicas: 2
  # How long a standby waits for a leader that has fallen silent, in whole seconds.
  leaseDuration: 15s
  # text or json
  logFormat: json
  # A tracing filter, such as `info,bobbin=debug`.
  logLevel: info
  # Memory grows with the number of pods in the cluster, so no limit is set.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  podAnnotations: {}
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []
  affinity: {}

# The store for files that are too large to travel with a job: see docs/install.md.
staging:
  # Without it, such a file needs spark.kubernetes.file.upload.path.
  enabled: true
  # How much it holds.
  size: 10Gi
  # How much of that one namespace may take.
  namespacePercent: 50
  # A PersistentVolumeClaim in the operator's namespace, a little larger than `size`. Empty means an emptyDir,
  # whose files are lost when the pod is replaced, as by an upgrade.
  claimName: ""
  resources:
    requests: {cpu: 10m, memory: 32Mi}
  podAnnotations: {}
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []
  affinity: {}

# It keeps pods' logs, and serves every Spark UI at one address: see docs/logs-and-uis.md. It needs web.enabled.
gateway:
  enabled: true
  # Where browsers find its port for UIs: by default `bobbin ui`. For an Ingress, use a host name that nothing else has.
  uiUrl: http://localhost:18088
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  podAnnotations: {}
  # Such as the role that may use the bucket.
  serviceAccountAnnotations: {}
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []
  affinity: {}

logs:
  # The volume's size. Logs take up to nine tenths of it, in a bucket too.
  size: 10Gi
  # How much one job's may take, over all its attempts.
  jobSize: 512Mi
  maximumAge: 7d
  # Keep them in a claim. Without this, or without a StorageClass, they are lost when the gateway's pod is replaced.
  persistent: true
  # Empty means the cluster's default.
  storageClassName: ""
  # A claim of your own in the operator's namespace, in place of the chart's.
  claimName: ""
  s3:
    # Such as s3://BUCKET/PREFIX, in place of a volume.
    url: ""
    # Empty means Amazon's.
    endpoint: ""
    region: ""
    # A Secret in the operator's namespace with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Empty means the pod's own role.
    secretName: ""

# Spark's History Server, in the gateway's pod. With it, every SparkApplication's driver sends its events to the gateway.
historyServer:
  enabled: false
  # Empty means spark.image. It must be no older than the jobs' Spark.
  image: ""
  heap: 1g
  resources:
    requests: {cpu: 50m, memory: 1536Mi}

# See docs/reference/metrics.md. The first two need the Prometheus operator's CRDs, and `labels` that your Prometheus selects.
monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    # Scrape over TLS with Prometheus' token. Without it, auto-created queues have no series.
    authenticate: true
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap, labelled grafana_dashboard=1 for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {}

shuffleService:
  # It keeps shuffle output after executors have gone. Without it, jobs keep such executors until a timeout.
  enabled: true
  # The directory on each node that holds executors' shuffle, spill and cache files.
  root: /var/lib/bobbin/shuffle
  # One more such directory for each further disk. Executors spread their files over all of them.
  extraRoots: []
  # With less of a disk free, the job that holds most of it is stopped. Keep it above the kubelet's thresholds; 0 stops none.
  minimumFreePercent: 16
  # Annotate a node while it holds a live application's shuffle output, so that autoscalers keep it.
  markNodes: true
  # On how many nodes at once an upgrade restarts the service: a number or a percentage.
  maxUnavailable: 1
  # A port on each node's own network.
  port: 7337
  # The first of 256 more, each of which is relayed to one of the node's executors.
  firstRelayPort: 7400
  resources:
    requests: {cpu: 100m, memory: 64Mi}
  cleaner:
    interval: 30s
    # How long to keep the files of an application that has no pods, but may have a driver outside the cluster.
    keepUnclaimed: 7d
    # How long such an application keeps its nodes marked.
    markUnclaimed: 1h
  podAnnotations: {}
  priorityClassName: system-node-critical
  # The service must run on every node that takes executors, whatever its taints.
  nodeSelector: {}
  tolerations: [{operator: Exists}]
  affinity: {}
