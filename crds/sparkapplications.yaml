# Generated from the Rust types by `bobbin crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sparkapplications.bobbin.dev
spec:
  group: bobbin.dev
  names:
    categories:
    - bobbin
    kind: SparkApplication
    plural: sparkapplications
    shortNames:
    - bapp
    singular: sparkapplication
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.applicationState.state
      name: State
      type: string
    - jsonPath: .status.queue
      name: Queue
      type: string
    - jsonPath: .status.user
      name: User
      type: string
    - jsonPath: .status.executors.running
      name: Executors
      type: integer
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.executionAttempts
      name: Attempts
      priority: 1
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A Spark job that runs in a queue. Bobbin creates the driver pod, NAME-driver,
          and the driver creates the executors.
        properties:
          spec:
            description: |-
              The job: what to run, how large, and in which queue. An edit stops it and runs it again, unless
              it is to suspend, timeToLiveSeconds, pendingTimeoutSeconds or the fields for retries.
            properties:
              arguments:
                description: The job's arguments. $(NAME) stands for an environment variable of the driver.
                items:
                  type: string
                type: array
              batchScheduler:
                description: >-
                  The scheduler that the job was written for, such as volcano. Bobbin takes its
                  place.
                nullable: true
                type: string
              batchSchedulerOptions:
                description: >-
                  The job's queue, priority and least size, as Kubeflow gives them to a batch
                  scheduler.
                nullable: true
                properties:
                  priorityClassName:
                    description: >-
                      The pods' PriorityClass, where they name none. Its value is the default of
                      spec.priority.
                    nullable: true
                    type: string
                  queue:
                    description: The default of spec.queue.
                    nullable: true
                    type: string
                  resources:
                    description: |-
                      The least that the job starts with, such as {cpu: 8, memory: 32Gi}. The driver waits until
                      it and enough executors to make up this much can start.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              deps:
                description: Files and packages that the job needs.
                nullable: true
                properties:
                  archives:
                    description: Archives to unpack in each executor's working directory, as --archives.
                    items:
                      type: string
                    type: array
                  excludePackages:
                    description: Maven packages to leave out, each group:artifact, as --exclude-packages.
                    items:
                      type: string
                    type: array
                  files:
                    description: Files for each executor's working directory, as --files.
                    items:
                      type: string
                    type: array
                  jars:
                    description: Jars for the class path, as spark-submit's --jars.
                    items:
                      type: string
                    type: array
                  packages:
                    description: Maven packages, each group:artifact:version, as --packages.
                    items:
                      type: string
                    type: array
                  pyFiles:
                    description: Python files and archives for the PYTHONPATH, as --py-files.
                    items:
                      type: string
                    type: array
                  repositories:
                    description: More Maven repositories to search, as --repositories.
                    items:
                      type: string
                    type: array
                type: object
              driver:
                default: {}
                description: The driver's size and pod.
                properties:
                  affinity:
                    description: Affinity, as in a pod.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the pod.
                    type: object
                  configMaps:
                    description: ConfigMaps to mount in the Spark container.
                    items:
                      properties:
                        name:
                          description: The ConfigMap's name.
                          type: string
                        path:
                          description: The directory to mount it at.
                          type: string
                      required:
                      - name
                      - path
                      type: object
                    type: array
                  coreLimit:
                    description: The pod's CPU limit, such as 1200m. The default is none.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: coreLimit must be a number of cores in quotes, such as "2" or "500m"
                      rule: self.matches('^[0-9]*[.]?[0-9]+m?$')
                  coreRequest:
                    description: The CPU that the pod requests, such as 500m. The default is cores.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: coreRequest must be a number of cores in quotes, such as "2" or "500m"
                      rule: self.matches('^[0-9]*[.]?[0-9]+m?$')
                  cores:
                    description: "Spark's cores: for an executor, the tasks that it runs at once. The default is 1."
                    format: int32
                    maximum: 2147483647.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  dnsConfig:
                    description: DNS settings, as in a pod.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  env:
                    description: Environment variables, as in a container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  envFrom:
                    description: ConfigMaps and Secrets to read environment variables from, as in a container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  envSecretKeyRefs:
                    additionalProperties:
                      properties:
                        key:
                          description: The key in the Secret.
                          type: string
                        name:
                          description: The Secret's name.
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    description: Environment variables read from Secrets, by name. Prefer env.
                    type: object
                  envVars:
                    additionalProperties:
                      type: string
                    description: Environment variables, by name. Prefer env.
                    type: object
                  gpu:
                    description: GPUs for each pod.
                    nullable: true
                    properties:
                      name:
                        description: The resource's name, such as nvidia.com/gpu.
                        type: string
                      quantity:
                        description: How many.
                        format: int64
                        minimum: 0.0
                        type: integer
                    required:
                    - name
                    - quantity
                    type: object
                  hostAliases:
                    description: Entries for the pod's hosts file, as in a pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  hostNetwork:
                    description: Whether the pod uses its node's network.
                    nullable: true
                    type: boolean
                  image:
                    description: The image, in place of spec.image.
                    nullable: true
                    type: string
                  initContainers:
                    description: Init containers, as in a pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  javaOptions:
                    description: More options for the JVM. Set the heap with memory, not here.
                    nullable: true
                    type: string
                  kubernetesMaster:
                    description: >-
                      The API server's URL, for the driver. The default is the one that every pod is
                      told.
                    nullable: true
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the pod.
                    type: object
                  lifecycle:
                    description: The Spark container's postStart and preStop hooks, as in a container.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    description: |-
                      The JVM's heap, such as 512m or 4g. The default is 1g. The pod requests this plus
                      overhead, rounded up to the minimum allocation.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: memory must be a whole number with a unit, such as 512m, 4g or 4Gi
                      rule: self.matches('^(?i)[0-9]+([kmgtp][bi]?|b)?$')
                  memoryLimit:
                    description: |-
                      The most memory that Spark's container may use. The default is its request. Spark gives an
                      executor no limit above its request, so an executor requests this much too.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: memoryLimit must be a whole number with a unit, such as 512m, 4g or 4Gi
                      rule: self.matches('^(?i)[0-9]+([kmgtp][bi]?|b)?$')
                  memoryOverhead:
                    description: |-
                      Memory beyond the heap, such as 512m. The default is 10% of the heap (40% for Python and
                      R), and at least 384m.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: memoryOverhead must be a whole number with a unit, such as 512m, 4g or 4Gi
                      rule: self.matches('^(?i)[0-9]+([kmgtp][bi]?|b)?$')
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: Labels that a node must have, beside those of spec.nodeSelector.
                    type: object
                  partition:
                    description: The NodePartition for these pods, in place of spec.partition.
                    nullable: true
                    type: string
                  podName:
                    description: The driver pod's name. The default, which Airflow relies on, is NAME-driver.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  podSecurityContext:
                    description: The pod's security context, as in a pod.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  ports:
                    description: More ports for the Spark container to declare.
                    items:
                      properties:
                        containerPort:
                          description: The port's number.
                          format: int32
                          maximum: 2147483647.0
                          minimum: -2147483648.0
                          type: integer
                        name:
                          description: The port's name.
                          type: string
                        protocol:
                          description: TCP, the default, UDP or SCTP.
                          nullable: true
                          type: string
                      required:
                      - containerPort
                      - name
                      type: object
                    type: array
                  priorityClassName:
                    description: The pod's PriorityClass.
                    nullable: true
                    type: string
                  runtimeClassName:
                    description: The pod's RuntimeClass. The queue is charged for the class's overhead too.
                    nullable: true
                    type: string
                  schedulerName:
                    description: The scheduler that the job was written for. Bobbin takes its place.
                    nullable: true
                    type: string
                  secrets:
                    description: Secrets to mount in the Spark container.
                    items:
                      properties:
                        name:
                          description: The Secret's name.
                          type: string
                        path:
                          description: The directory to mount it at.
                          type: string
                        secretType:
                          description: |-
                            GCPServiceAccount points GOOGLE_APPLICATION_CREDENTIALS at its key.json, and
                            HadoopDelegationToken points HADOOP_TOKEN_FILE_LOCATION at its hadoop.token. Any other
                            type, such as Generic, sets no variable.
                          nullable: true
                          type: string
                      required:
                      - name
                      - path
                      type: object
                    type: array
                  securityContext:
                    description: |-
                      The Spark container's security context. What it leaves unset follows the restricted Pod
                      Security level, with uid 185, the stock image's user.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccount:
                    description: |-
                      The pod's service account. The driver's must be allowed to manage pods; its default is the
                      operator's --spark-service-account. Executors default to the driver's.
                    nullable: true
                    type: string
                  serviceAnnotations:
                    additionalProperties:
                      type: string
                    description: |-
                      Annotations for the driver's headless Service, NAME-driver-svc. It exists only if it is
                      given annotations or labels.
                    type: object
                  serviceLabels:
                    additionalProperties:
                      type: string
                    description: Labels for the driver's headless Service.
                    type: object
                  shareProcessNamespace:
                    description: Whether the pod's containers see each other's processes.
                    nullable: true
                    type: boolean
                  sidecars:
                    description: Containers that run beside Spark's. The queue is charged for their requests too.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  template:
                    description: |-
                      A pod template to build on. Spark's container is the one named spark-kubernetes-driver or
                      spark-kubernetes-executor, else the first. The fields beside the template beat it.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  terminationGracePeriodSeconds:
                    description: The seconds that the pod is given to stop.
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  tolerations:
                    description: Tolerations, as in a pod. The partition's own are added.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  volumeMounts:
                    description: Where the Spark container mounts spec.volumes, as in a container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
              driverIngressOptions:
                description: "Not supported: remove it; Bobbin creates no Ingress, so point one of your own at a Service of the driver."
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-validations:
                - message: "driverIngressOptions is not supported: remove it; Bobbin creates no Ingress, so point one of your own at a Service of the driver"
                  rule: "false"
              driverPodDisruptionBudget:
                description: Only false is supported.
                nullable: true
                type: boolean
                x-kubernetes-validations:
                - message: "driverPodDisruptionBudget is not supported: remove it; a budget holds up node drains, so it takes the right to create a PodDisruptionBudget"
                  rule: "!self"
              dynamicAllocation:
                description: How the number of executors follows the work. It is on unless switched off.
                nullable: true
                properties:
                  enabled:
                    description: Set false to keep executor.instances executors for the whole job.
                    nullable: true
                    type: boolean
                  initialExecutors:
                    description: |-
                      How many executors to start with, between the minimum and the maximum. If
                      executor.instances is larger, that counts.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  maxExecutors:
                    description: |-
                      The most executors to ask for. The default is executor.instances, or 2 for a job that gives
                      neither a count nor any setting of dynamic allocation.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  minExecutors:
                    description: |-
                      How many executors to keep even when idle. The default is 0. The driver starts only when
                      this many, and at least one, can start too.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  shuffleTrackingEnabled:
                    description: Set true to track shuffles even where the shuffle service could be used.
                    nullable: true
                    type: boolean
                  shuffleTrackingTimeout:
                    description: |-
                      With shuffle tracking, the milliseconds for which an idle executor is kept for its shuffle
                      output. The default is 30 minutes.
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: >-
                    spec.dynamicAllocation.minExecutors is above maxExecutors; lower the one or
                    raise the other
                  rule: "!has(self.minExecutors) || !has(self.maxExecutors) || self.minExecutors <= self.maxExecutors"
              executor:
                default: {}
                description: The executors' number, size and pods.
                properties:
                  affinity:
                    description: Affinity, as in a pod.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the pod.
                    type: object
                  configMaps:
                    description: ConfigMaps to mount in the Spark container.
                    items:
                      properties:
                        name:
                          description: The ConfigMap's name.
                          type: string
                        path:
                          description: The directory to mount it at.
                          type: string
                      required:
                      - name
                      - path
                      type: object
                    type: array
                  coreLimit:
                    description: The pod's CPU limit, such as 1200m. The default is none.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: coreLimit must be a number of cores in quotes, such as "2" or "500m"
                      rule: self.matches('^[0-9]*[.]?[0-9]+m?$')
                  coreRequest:
                    description: The CPU that the pod requests, such as 500m. The default is cores.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: coreRequest must be a number of cores in quotes, such as "2" or "500m"
                      rule: self.matches('^[0-9]*[.]?[0-9]+m?$')
                  cores:
                    description: "Spark's cores: for an executor, the tasks that it runs at once. The default is 1."
                    format: int32
                    maximum: 2147483647.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  deleteOnTermination:
                    description: >-
                      Set false to keep the pods of ended executors, and their logs, until the job is
                      deleted.
                    nullable: true
                    type: boolean
                  dnsConfig:
                    description: DNS settings, as in a pod.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  env:
                    description: Environment variables, as in a container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  envFrom:
                    description: ConfigMaps and Secrets to read environment variables from, as in a container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  envSecretKeyRefs:
                    additionalProperties:
                      properties:
                        key:
                          description: The key in the Secret.
                          type: string
                        name:
                          description: The Secret's name.
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    description: Environment variables read from Secrets, by name. Prefer env.
                    type: object
                  envVars:
                    additionalProperties:
                      type: string
                    description: Environment variables, by name. Prefer env.
                    type: object
                  gpu:
                    description: GPUs for each pod.
                    nullable: true
                    properties:
                      name:
                        description: The resource's name, such as nvidia.com/gpu.
                        type: string
                      quantity:
                        description: How many.
                        format: int64
                        minimum: 0.0
                        type: integer
                    required:
                    - name
                    - quantity
                    type: object
                  hostAliases:
                    description: Entries for the pod's hosts file, as in a pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  hostNetwork:
                    description: Whether the pod uses its node's network.
                    nullable: true
                    type: boolean
                  image:
                    description: The image, in place of spec.image.
                    nullable: true
                    type: string
                  initContainers:
                    description: Init containers, as in a pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  instances:
                    description: |-
                      How many executors to start with, and the most to ask for unless
                      dynamicAllocation.maxExecutors is set. Idle ones are given back.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  javaOptions:
                    description: More options for the JVM. Set the heap with memory, not here.
                    nullable: true
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the pod.
                    type: object
                  lifecycle:
                    description: The Spark container's postStart and preStop hooks, as in a container.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    description: |-
                      The JVM's heap, such as 512m or 4g. The default is 1g. The pod requests this plus
                      overhead, rounded up to the minimum allocation.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: memory must be a whole number with a unit, such as 512m, 4g or 4Gi
                      rule: self.matches('^(?i)[0-9]+([kmgtp][bi]?|b)?$')
                  memoryLimit:
                    description: |-
                      The most memory that Spark's container may use. The default is its request. Spark gives an
                      executor no limit above its request, so an executor requests this much too.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: memoryLimit must be a whole number with a unit, such as 512m, 4g or 4Gi
                      rule: self.matches('^(?i)[0-9]+([kmgtp][bi]?|b)?$')
                  memoryOverhead:
                    description: |-
                      Memory beyond the heap, such as 512m. The default is 10% of the heap (40% for Python and
                      R), and at least 384m.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: memoryOverhead must be a whole number with a unit, such as 512m, 4g or 4Gi
                      rule: self.matches('^(?i)[0-9]+([kmgtp][bi]?|b)?$')
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: Labels that a node must have, beside those of spec.nodeSelector.
                    type: object
                  partition:
                    description: The NodePartition for these pods, in place of spec.partition.
                    nullable: true
                    type: string
                  podSecurityContext:
                    description: The pod's security context, as in a pod.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  ports:
                    description: More ports for the Spark container to declare.
                    items:
                      properties:
                        containerPort:
                          description: The port's number.
                          format: int32
                          maximum: 2147483647.0
                          minimum: -2147483648.0
                          type: integer
                        name:
                          description: The port's name.
                          type: string
                        protocol:
                          description: TCP, the default, UDP or SCTP.
                          nullable: true
                          type: string
                      required:
                      - containerPort
                      - name
                      type: object
                    type: array
                  priorityClassName:
                    description: The pod's PriorityClass.
                    nullable: true
                    type: string
                  runtimeClassName:
                    description: The pod's RuntimeClass. The queue is charged for the class's overhead too.
                    nullable: true
                    type: string
                  schedulerName:
                    description: The scheduler that the job was written for. Bobbin takes its place.
                    nullable: true
                    type: string
                  secrets:
                    description: Secrets to mount in the Spark container.
                    items:
                      properties:
                        name:
                          description: The Secret's name.
                          type: string
                        path:
                          description: The directory to mount it at.
                          type: string
                        secretType:
                          description: |-
                            GCPServiceAccount points GOOGLE_APPLICATION_CREDENTIALS at its key.json, and
                            HadoopDelegationToken points HADOOP_TOKEN_FILE_LOCATION at its hadoop.token. Any other
                            type, such as Generic, sets no variable.
                          nullable: true
                          type: string
                      required:
                      - name
                      - path
                      type: object
                    type: array
                  securityContext:
                    description: |-
                      The Spark container's security context. What it leaves unset follows the restricted Pod
                      Security level, with uid 185, the stock image's user.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccount:
                    description: |-
                      The pod's service account. The driver's must be allowed to manage pods; its default is the
                      operator's --spark-service-account. Executors default to the driver's.
                    nullable: true
                    type: string
                  shareProcessNamespace:
                    description: Whether the pod's containers see each other's processes.
                    nullable: true
                    type: boolean
                  sidecars:
                    description: Containers that run beside Spark's. The queue is charged for their requests too.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  template:
                    description: |-
                      A pod template to build on. Spark's container is the one named spark-kubernetes-driver or
                      spark-kubernetes-executor, else the first. The fields beside the template beat it.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  terminationGracePeriodSeconds:
                    description: The seconds that the pod is given to stop.
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  tolerations:
                    description: Tolerations, as in a pod. The partition's own are added.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  volumeMounts:
                    description: Where the Spark container mounts spec.volumes, as in a container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
              failureRetries:
                description: The default of restartPolicy.onFailureRetries.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                nullable: true
                type: integer
              hadoopConf:
                additionalProperties:
                  type: string
                description: Hadoop properties, which become Spark properties with the prefix spark.hadoop.
                type: object
              hadoopConfigMap:
                description: A ConfigMap of files such as core-site.xml, mounted as HADOOP_CONF_DIR.
                nullable: true
                type: string
              hadoopSecret:
                description: |-
                  A Secret of such files, for those that hold credentials. Where both have a file, the
                  ConfigMap's counts.
                nullable: true
                type: string
              image:
                description: >-
                  The Spark image. The default is the queue's spark.kubernetes.container.image,
                  else the operator's.
                nullable: true
                type: string
              imagePullPolicy:
                description: "When to pull the image: Always, IfNotPresent (the default) or Never."
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: spec.imagePullPolicy must be Always, IfNotPresent or Never
                  rule: self in ['Always', 'IfNotPresent', 'Never']
              imagePullSecrets:
                description: The names of Secrets with which to pull images.
                items:
                  type: string
                type: array
              labels:
                additionalProperties:
                  type: string
                description: Labels for the driver and executor pods.
                type: object
              lifetime:
                description: |-
                  How long the job may wait and run before it is failed, such as 90m, from when its driver pod
                  is created. The default is the queue's defaultApplicationLifetime, and its
                  maximumApplicationLifetime is the most.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: a duration needs a unit, such as 30s, 5m or 1h30m
                  rule: self.matches('^([0-9]{1,9}(ms|s|m|h|d) ?)+$')
              mainApplicationFile:
                description: |-
                  The jar, Python or R file to run: local:///path in the image or a volume, or a URL that
                  the driver can fetch. Without one, mainClass must be on the image's class path.
                type: string
                x-kubernetes-validations:
                - message: spec.mainApplicationFile must name a file, such as local:///opt/job/main.py
                  rule: self != '' && !self.startsWith('-')
              mainClass:
                description: The class to run, for Java and Scala. The default is the jar's Main-Class.
                nullable: true
                type: string
              memoryOverheadFactor:
                description: >-
                  Memory overhead as a share of the heap, such as "0.2", where memoryOverhead is
                  not set.
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: spec.memoryOverheadFactor must be a decimal number in quotes, such as "0.2"
                  rule: self.matches('^[0-9]*[.]?[0-9]+$')
              mode:
                description: cluster or client. In both, the driver runs in a pod of its own.
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: >-
                    spec.mode must be cluster or client; for a driver that you start yourself, use
                    bobbin conf
                  rule: self in ['cluster', 'client']
              monitoring:
                description: Spark's metrics, and the Prometheus exporter.
                nullable: true
                properties:
                  exposeDriverMetrics:
                    default: false
                    description: Whether the driver runs the Prometheus exporter.
                    type: boolean
                  exposeExecutorMetrics:
                    default: false
                    description: Whether the executors run the Prometheus exporter.
                    type: boolean
                  metricsProperties:
                    description: |-
                      The text of Spark's metrics.properties. With prometheus, the default sends Spark's and the
                      JVM's metrics to JMX.
                    nullable: true
                    type: string
                  metricsPropertiesFile:
                    description: The path of a metrics.properties in the pods, in place of metricsProperties.
                    nullable: true
                    type: string
                  prometheus:
                    description: The Prometheus JMX exporter, which runs as an agent in Spark's JVM.
                    nullable: true
                    properties:
                      configFile:
                        description: The path of the exporter's configuration in the pods, in place of configuration.
                        nullable: true
                        type: string
                      configuration:
                        description: |-
                          The text of the exporter's configuration. The default names metrics spark_driver_* and
                          spark_executor_*.
                        nullable: true
                        type: string
                      jmxExporterJar:
                        description: The path of the exporter's jar in the pods.
                        minLength: 1
                        type: string
                      port:
                        description: The port that it listens on. The default is 8090.
                        format: int32
                        maximum: 65535.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                      portName:
                        description: The port's name. The default is jmx-exporter.
                        nullable: true
                        type: string
                    required:
                    - jmxExporterJar
                    type: object
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: Labels that a node must have to run the driver or an executor.
                type: object
              partition:
                description: The NodePartition to run on. The default is the queue's defaultPartition.
                nullable: true
                type: string
              pendingTimeoutSeconds:
                description: |-
                  The seconds that the job may wait for its driver to start. After that it fails, and never
                  starts. The default is no limit.
                format: int64
                minimum: 1.0
                nullable: true
                type: integer
              priority:
                description: |-
                  The job's place in its queue: a higher one goes first. The default is spark.yarn.priority,
                  else the value of batchSchedulerOptions.priorityClassName, else the queue's
                  defaultApplicationPriority. As in YARN, maxParallelApps still admits the oldest first.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                nullable: true
                type: integer
              proxyUser:
                description: The Hadoop user to impersonate, as spark-submit's --proxy-user.
                nullable: true
                type: string
              pythonVersion:
                description: The major version of Python. Only 3 is supported.
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: spec.pythonVersion must be "3"; Spark no longer runs Python 2
                  rule: self == '3'
              queue:
                description: |-
                  The queue to run in: a path such as root.etl.daily, or a leaf's name if only one leaf has it.
                  The default is batchSchedulerOptions.queue, else spark.yarn.queue, else the leaf default.
                nullable: true
                type: string
              restartPolicy:
                description: Whether to run the job again when it ends.
                nullable: true
                properties:
                  onFailureRetries:
                    description: |-
                      With OnFailure, how often to run the job again after it fails. The default is
                      spec.failureRetries, else 0.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  onFailureRetryInterval:
                    description: |-
                      The seconds to wait after the first failure. The wait is twice that after the second, and
                      so on. The default is spec.retryInterval, else 5.
                    format: int64
                    minimum: 1.0
                    nullable: true
                    type: integer
                  onSubmissionFailureRetries:
                    description: |-
                      With OnFailure, how often to submit the job again when its queue is unknown, stopped or
                      full, or Kubernetes rejects its pods. The default is 0.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  onSubmissionFailureRetryInterval:
                    description: As onFailureRetryInterval, between submissions.
                    format: int64
                    minimum: 1.0
                    nullable: true
                    type: integer
                  onUnknownResult:
                    description: |-
                      With OnFailure, whether to run the job again if its driver was deleted while the operator
                      was down, and so may have completed. The default is true.
                    nullable: true
                    type: boolean
                  type:
                    description: |-
                      Never: the job runs once. OnFailure: it is retried as often as the counts beside this
                      allow. Always: it runs again whenever it ends. The default is Never, or OnFailure if
                      spec.failureRetries is set.
                    enum:
                    - Never
                    - OnFailure
                    - Always
                    - null
                    nullable: true
                    type: string
                type: object
              retryInterval:
                description: The default of both of restartPolicy's intervals, in seconds.
                format: int64
                minimum: 1.0
                nullable: true
                type: integer
              shuffle:
                description: |-
                  How shuffle output outlives idle executors. Service: the node's shuffle service keeps it.
                  Tracking: an executor that holds some is kept, for a time. Auto, the default, is Service
                  where that is installed and the job brings no local directories or secret of its own.
                enum:
                - Auto
                - Service
                - Tracking
                - null
                nullable: true
                type: string
              sparkConf:
                additionalProperties:
                  type: string
                description: |-
                  Spark properties. They beat the queue's sparkDefaults, and lose to its sparkOverrides and
                  to the fields of this spec. In a value, ${secret:NAME/KEY} stands for a key of a Secret.
                type: object
              sparkConfigMap:
                description: A ConfigMap of files such as log4j2.properties, mounted as SPARK_CONF_DIR.
                nullable: true
                type: string
              sparkUIOptions:
                description: The Service, NAME-ui-svc, that leads to Spark's UI while the driver runs.
                nullable: true
                properties:
                  ingressAnnotations:
                    description: "Not supported: remove it; Bobbin creates no Ingress, so point one of your own at a Service of the driver."
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: "ingressAnnotations is not supported: remove it; Bobbin creates no Ingress, so point one of your own at a Service of the driver"
                      rule: "false"
                  ingressTLS:
                    description: "Not supported: remove it; Bobbin creates no Ingress, so point one of your own at a Service of the driver."
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                    x-kubernetes-validations:
                    - message: "ingressTLS is not supported: remove it; Bobbin creates no Ingress, so point one of your own at a Service of the driver"
                      rule: "false"
                  serviceAnnotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the Service.
                    type: object
                  serviceLabels:
                    additionalProperties:
                      type: string
                    description: Labels for the Service.
                    type: object
                  servicePort:
                    description: >-
                      The Service's port. The default is 4040 or, with no sparkUIOptions at all,
                      spark.ui.port.
                    format: int32
                    maximum: 65535.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  servicePortName:
                    description: The name of the Service's port. The default is spark-driver-ui-port.
                    nullable: true
                    type: string
                  serviceType:
                    description: |-
                      ClusterIP, the default, NodePort or LoadBalancer. The last two need a driver whose service
                      account may create Services.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    - null
                    nullable: true
                    type: string
                type: object
              sparkVersion:
                description: >-
                  The version of Spark in the image, such as 4.1.2. It becomes the pods'
                  spark-version label.
                nullable: true
                type: string
              suspend:
                description: >-
                  Set true to delete the job's pods and hold it. Set false again, and it runs
                  from the start.
                nullable: true
                type: boolean
              timeToLiveSeconds:
                description: >-
                  The seconds after the job has ended at which it is deleted. The default is
                  never.
                format: int64
                nullable: true
                type: integer
              type:
                description: >-
                  The job's language. Python and R get 40% memory overhead by default, the others
                  10%.
                enum:
                - Java
                - Scala
                - Python
                - R
                type: string
              user:
                description: |-
                  Whose limits the job counts against. The default is its sender or, without the webhook,
                  the namespace's name.
                nullable: true
                type: string
              volumes:
                description: |-
                  Volumes, as in a pod, for the driver and executors to mount. One whose name starts with
                  spark-local-dir- holds Spark's scratch and shuffle files.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            required:
            - type
            type: object
          status:
            description: Where the job stands, and what it is charged.
            nullable: true
            properties:
              applicationState:
                description: The job's state and, if it failed, the cause.
                nullable: true
                properties:
                  errorMessage:
                    description: Why the job was refused or failed.
                    nullable: true
                    type: string
                  state:
                    description: |-
                      SUBMITTED until the driver runs, then RUNNING, then COMPLETED or FAILED. Between attempts:
                      FAILING while it waits to retry, and PENDING_RERUN while the old driver goes. With
                      spec.suspend: SUSPENDING, then SUSPENDED.
                    enum:
                    - SUBMITTED
                    - RUNNING
                    - COMPLETED
                    - FAILED
                    - FAILING
                    - PENDING_RERUN
                    - SUSPENDING
                    - SUSPENDED
                    type: string
                required:
                - state
                type: object
              conditions:
                description: |-
                  Waiting is True while the driver, or else an executor, can't start. Its message has the
                  numbers and the setting to change.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              driver:
                description: What the driver asks for and is charged.
                nullable: true
                properties:
                  chargedMiB:
                    description: "What queue and user pay: the request, rounded up to the minimum allocation."
                    format: int64
                    type: integer
                  heapMiB:
                    description: The JVM's heap.
                    format: int64
                    type: integer
                  message:
                    description: The request and the charge in words, with the sum.
                    type: string
                  overheadMiB:
                    description: >-
                      The memory beyond the heap that the job or Spark's default asks for, before
                      rounding.
                    format: int64
                    nullable: true
                    type: integer
                  partition:
                    description: The partition that the pod asks for.
                    type: string
                  requestMiB:
                    description: Heap, overhead, off-heap and PySpark memory, and what other containers request.
                    format: int64
                    type: integer
                  slackMiB:
                    description: The charge less the request. The pod gets it as more overhead.
                    format: int64
                    type: integer
                  slotSavingHeapMiB:
                    description: >-
                      The largest heap that would be charged one minimum allocation less, if there is
                      one.
                    format: int64
                    nullable: true
                    type: integer
                  stepMiB:
                    description: The minimum allocation, which the charge is a multiple of.
                    format: int64
                    nullable: true
                    type: integer
                required:
                - chargedMiB
                - heapMiB
                - message
                - partition
                - requestMiB
                - slackMiB
                type: object
              driverInfo:
                description: The driver pod, once it has been created.
                nullable: true
                properties:
                  podName:
                    description: The driver pod's name.
                    type: string
                  podUID:
                    description: Its UID. Another pod of the same name is not this job's driver.
                    type: string
                  webUIAddress:
                    description: The cluster IP and port of the UI's Service.
                    nullable: true
                    type: string
                  webUIPort:
                    description: The port of the UI's Service.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    nullable: true
                    type: integer
                  webUIServiceName:
                    description: The Service that leads to Spark's UI, while the driver runs.
                    nullable: true
                    type: string
                required:
                - podName
                - podUID
                type: object
              executionAttempts:
                description: How many drivers the job has had since its spec last changed.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              executor:
                description: What each executor asks for and is charged.
                nullable: true
                properties:
                  chargedMiB:
                    description: "What queue and user pay: the request, rounded up to the minimum allocation."
                    format: int64
                    type: integer
                  heapMiB:
                    description: The JVM's heap.
                    format: int64
                    type: integer
                  message:
                    description: The request and the charge in words, with the sum.
                    type: string
                  overheadMiB:
                    description: >-
                      The memory beyond the heap that the job or Spark's default asks for, before
                      rounding.
                    format: int64
                    nullable: true
                    type: integer
                  partition:
                    description: The partition that the pod asks for.
                    type: string
                  requestMiB:
                    description: Heap, overhead, off-heap and PySpark memory, and what other containers request.
                    format: int64
                    type: integer
                  slackMiB:
                    description: The charge less the request. The pod gets it as more overhead.
                    format: int64
                    type: integer
                  slotSavingHeapMiB:
                    description: >-
                      The largest heap that would be charged one minimum allocation less, if there is
                      one.
                    format: int64
                    nullable: true
                    type: integer
                  stepMiB:
                    description: The minimum allocation, which the charge is a multiple of.
                    format: int64
                    nullable: true
                    type: integer
                required:
                - chargedMiB
                - heapMiB
                - message
                - partition
                - requestMiB
                - slackMiB
                type: object
              executorHistory:
                description: |-
                  How many there have been in this attempt: at most 40 points, the oldest first. Each holds until
                  the next, and has the most of its stretch.
                items:
                  properties:
                    pending:
                      description: Executors that waited for a node, or were starting.
                      format: int32
                      maximum: 2147483647.0
                      minimum: -2147483648.0
                      type: integer
                    running:
                      description: Executors that ran.
                      format: int32
                      maximum: 2147483647.0
                      minimum: -2147483648.0
                      type: integer
                    time:
                      description: From when.
                      format: date-time
                      type: string
                  required:
                  - pending
                  - running
                  - time
                  type: object
                type: array
              executorLosses:
                description: >-
                  The last five executors that were lost, the latest last. Those released as idle
                  are not losses.
                items:
                  properties:
                    claimantQueue:
                      description: If Bobbin preempted it, the queue that its room was for.
                      nullable: true
                      type: string
                    lostTaskSeconds:
                      description: |-
                        If Bobbin preempted it, how long its running tasks had run, added up. Absent if the driver
                        did not say.
                      format: int64
                      nullable: true
                      type: integer
                    message:
                      description: The reason, in words.
                      type: string
                    node:
                      description: The node that it ran on.
                      type: string
                    podName:
                      description: The executor's pod.
                      type: string
                    reason:
                      description: OutOfMemory, Preempted, NodeLost, Evicted or Crashed.
                      enum:
                      - OutOfMemory
                      - Preempted
                      - NodeLost
                      - Evicted
                      - Crashed
                      type: string
                    time:
                      description: When it was lost.
                      format: date-time
                      type: string
                  required:
                  - message
                  - node
                  - podName
                  - reason
                  - time
                  type: object
                type: array
              executors:
                description: How many executors there are now.
                nullable: true
                properties:
                  pending:
                    description: Executors that wait for a node, or are starting.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  running:
                    description: Executors that run.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                required:
                - pending
                - running
                type: object
              failedAttempts:
                description: >-
                  How many attempts in a row have failed. restartPolicy.onFailureRetries limits
                  this.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              historyServerURL:
                description: This attempt's page on the History Server, if one is configured.
                nullable: true
                type: string
              lastSubmissionAttemptTime:
                description: When the driver pod was created, or the job was last refused.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                description: The metadata.generation that this status is about.
                format: int64
                nullable: true
                type: integer
              pendingSince:
                description: |-
                  When this attempt became due, if that is not when the job was created.
                  pendingTimeoutSeconds counts from here.
                format: date-time
                nullable: true
                type: string
              preempted:
                description: What Bobbin's preemptions have cost the job since its spec last changed.
                nullable: true
                properties:
                  executors:
                    description: How many executors were preempted. Each is counted once its pod has gone.
                    format: int64
                    type: integer
                  lostTaskSeconds:
                    description: How long their running tasks had run, added up, as far as the driver said.
                    format: int64
                    type: integer
                required:
                - executors
                - lostTaskSeconds
                type: object
              previousAttempt:
                description: The last attempt to be discarded, and why.
                nullable: true
                properties:
                  message:
                    description: The reason, in words.
                    type: string
                  reason:
                    description: Why it failed; or Completed, Suspended or SpecChanged.
                    type: string
                  sparkApplicationId:
                    description: Its spark.app.id.
                    type: string
                required:
                - message
                - reason
                - sparkApplicationId
                type: object
              queue:
                description: The full path of the job's queue.
                nullable: true
                type: string
              reason:
                description: In one word, what the job waits for or why it failed.
                nullable: true
                type: string
              reruns:
                description: |-
                  How many drivers have been discarded, for any reason. It is never reset, and keeps each
                  attempt's id apart.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              shuffle:
                description: How shuffle output is kept, and why.
                nullable: true
                properties:
                  diskUsed:
                    description: >-
                      What the attempt keeps on all nodes' shuffle disks, such as 1.5Gi, when last
                      measured.
                    nullable: true
                    type: string
                  mode:
                    description: Service or Tracking.
                    enum:
                    - Auto
                    - Service
                    - Tracking
                    type: string
                  reason:
                    description: Why.
                    type: string
                  secretName:
                    description: >-
                      The name of the Secret, made for this attempt, with which it authenticates to
                      the shuffle service.
                    nullable: true
                    type: string
                required:
                - mode
                - reason
                type: object
              sparkApplicationId:
                description: This attempt's spark.app.id, which is also its pods' spark-app-selector label.
                nullable: true
                type: string
              specHash:
                description: A digest of the fields of the spec whose change runs the job again.
                nullable: true
                type: string
              startTime:
                description: When this attempt's driver was first seen to run.
                format: date-time
                nullable: true
                type: string
              submissionAttempts:
                description: How often this attempt has been submitted, refusals included.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              submissionID:
                description: Names this attempt. It is the same as sparkApplicationId.
                nullable: true
                type: string
              terminationTime:
                description: When the job ended or, while it is FAILING, its last attempt.
                format: date-time
                nullable: true
                type: string
              usage:
                description: "Once the driver has ended: what its pods used of their charge, and the sizes that would have done."
                nullable: true
                properties:
                  driver:
                    description: What the driver used.
                    nullable: true
                    properties:
                      averageMillicores:
                        description: >-
                          The CPU that a pod used on average. For an executor, that of its tasks' threads
                          in the JVM.
                        format: int64
                        type: integer
                      chargedMiB:
                        description: What each was charged.
                        format: int64
                        type: integer
                      cores:
                        description: Spark's cores for each pod.
                        format: int64
                        type: integer
                      message:
                        description: The same in words.
                        type: string
                      peakBusyCores:
                        description: The most of them that one executor's tasks took at once.
                        format: int64
                        nullable: true
                        type: integer
                      peakHeapMiB:
                        description: The most heap in use, with garbage that had yet to be collected.
                        format: int64
                        type: integer
                      peakMemoryMiB:
                        description: The most resident memory of one pod's JVM and its Python or R processes.
                        format: int64
                        type: integer
                      pods:
                        description: The most pods that ran at once.
                        format: int64
                        type: integer
                      slotsSaved:
                        description: How many minimum allocations the suggested heap saves, over all the pods.
                        format: int64
                        nullable: true
                        type: integer
                      suggestedCores:
                        description: The cores that would have done, if fewer would.
                        format: int64
                        nullable: true
                        type: integer
                      suggestedHeapMiB:
                        description: A heap that would have done, if the job completed and one would be charged less.
                        format: int64
                        nullable: true
                        type: integer
                      suggestedOverheadMiB:
                        description: "The overhead to set with it: half as much again as was resident beyond the heap."
                        format: int64
                        nullable: true
                        type: integer
                    required:
                    - averageMillicores
                    - chargedMiB
                    - cores
                    - message
                    - peakHeapMiB
                    - peakMemoryMiB
                    - pods
                    type: object
                  executor:
                    description: >-
                      What any one executor used at most. Absent if no task ran for long enough to be
                      sampled.
                    nullable: true
                    properties:
                      averageMillicores:
                        description: >-
                          The CPU that a pod used on average. For an executor, that of its tasks' threads
                          in the JVM.
                        format: int64
                        type: integer
                      chargedMiB:
                        description: What each was charged.
                        format: int64
                        type: integer
                      cores:
                        description: Spark's cores for each pod.
                        format: int64
                        type: integer
                      message:
                        description: The same in words.
                        type: string
                      peakBusyCores:
                        description: The most of them that one executor's tasks took at once.
                        format: int64
                        nullable: true
                        type: integer
                      peakHeapMiB:
                        description: The most heap in use, with garbage that had yet to be collected.
                        format: int64
                        type: integer
                      peakMemoryMiB:
                        description: The most resident memory of one pod's JVM and its Python or R processes.
                        format: int64
                        type: integer
                      pods:
                        description: The most pods that ran at once.
                        format: int64
                        type: integer
                      slotsSaved:
                        description: How many minimum allocations the suggested heap saves, over all the pods.
                        format: int64
                        nullable: true
                        type: integer
                      suggestedCores:
                        description: The cores that would have done, if fewer would.
                        format: int64
                        nullable: true
                        type: integer
                      suggestedHeapMiB:
                        description: A heap that would have done, if the job completed and one would be charged less.
                        format: int64
                        nullable: true
                        type: integer
                      suggestedOverheadMiB:
                        description: "The overhead to set with it: half as much again as was resident beyond the heap."
                        format: int64
                        nullable: true
                        type: integer
                    required:
                    - averageMillicores
                    - chargedMiB
                    - cores
                    - message
                    - peakHeapMiB
                    - peakMemoryMiB
                    - pods
                    type: object
                type: object
              user:
                description: Whose limits the job counts against.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: SparkApplication
        type: object
        x-kubernetes-validations:
        - message: >-
            metadata.name is longer than 63 characters; shorten it, since it labels the
            job's pods
          rule: size(self.metadata.name) <= 63
        - message: >-
            spec.mainApplicationFile is required, unless spec.mainClass names a class in
            the image
          rule: has(self.spec.mainApplicationFile) || has(self.spec.mainClass)
    served: true
    storage: true
    subresources:
      status: {}
