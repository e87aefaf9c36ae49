# Generated from the Rust types by `bobbin crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sparkconnects.bobbin.dev
spec:
  group: bobbin.dev
  names:
    categories:
    - bobbin
    kind: SparkConnect
    plural: sparkconnects
    shortNames:
    - bconn
    singular: sparkconnect
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.queue
      name: Queue
      type: string
    - jsonPath: .spec.user
      name: User
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A Spark Connect server that runs in a queue, as the SparkApplication of the
          same name. It needs Spark 4.
        properties:
          spec:
            description: "The server: how large, and in which queue. Any edit restarts it, which ends its sessions."
            properties:
              deps:
                description: Files and packages that every session needs.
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
              hadoopConf:
                additionalProperties:
                  type: string
                description: Hadoop properties, which become Spark properties with the prefix spark.hadoop.
                type: object
              hadoopConfigMap:
                description: A ConfigMap of files such as core-site.xml, mounted as HADOOP_CONF_DIR.
                nullable: true
                type: string
              idleTimeout:
                description: >-
                  How long the server may run no query before it stops, such as 30m. The default
                  is 1h.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: a duration needs a unit, such as 30s, 5m or 1h30m
                  rule: self.matches('^([0-9]{1,9}(ms|s|m|h|d) ?)+$')
              image:
                description: The Spark image. The default is the queue's, else the operator's.
                nullable: true
                type: string
              imagePullSecrets:
                description: The names of Secrets with which to pull images.
                items:
                  type: string
                type: array
              partition:
                description: The NodePartition to run on. The default is the queue's defaultPartition.
                nullable: true
                type: string
              queue:
                description: The queue to run in, as for a SparkApplication. The server is charged to it too.
                nullable: true
                type: string
              server:
                default: {}
                description: The server's size and pod. It is the job's driver.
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
                  service:
                    description: "Not supported: remove it; Bobbin creates no Ingress, so point one of your own at a Service of the driver."
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: "service is not supported: remove it; Bobbin creates no Ingress, so point one of your own at a Service of the driver"
                      rule: "false"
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
              sparkConf:
                additionalProperties:
                  type: string
                description: Spark properties, as for a SparkApplication.
                type: object
              sparkVersion:
                description: The version of Spark in the image, such as 4.1.2.
                nullable: true
                type: string
              user:
                description: Whose limits it counts against. The default is its sender.
                nullable: true
                type: string
              volumes:
                description: Volumes, as in a pod, for the server and executors to mount.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
          status:
            description: Whether the server takes clients, and where.
            nullable: true
            properties:
              executors:
                additionalProperties:
                  format: int32
                  maximum: 2147483647.0
                  minimum: -2147483648.0
                  type: integer
                description: How many executors are pending, and how many running.
                type: object
              message:
                description: The same in words. Its SparkApplication has more.
                nullable: true
                type: string
              observedGeneration:
                description: The metadata.generation that this status is about.
                format: int64
                nullable: true
                type: integer
              queue:
                description: The full path of its queue.
                nullable: true
                type: string
              reason:
                description: In one word, what it waits for or why it failed.
                nullable: true
                type: string
              server:
                description: Where it runs.
                nullable: true
                properties:
                  podIp:
                    description: Its address.
                    nullable: true
                    type: string
                  podName:
                    description: The server's pod.
                    type: string
                  podUID:
                    description: Its UID.
                    type: string
                  serviceName:
                    description: The Service that leads to it, on port 15002.
                    type: string
                required:
                - podName
                - podUID
                - serviceName
                type: object
              startTime:
                description: When the server last started.
                format: date-time
                nullable: true
                type: string
              state:
                description: |-
                  Provisioning until it takes clients, and then Ready. Stopped after its idleTimeout, and Failed
                  once it has no attempt left. To start it again, delete its SparkApplication.
                enum:
                - Provisioning
                - Ready
                - Stopped
                - Failed
                - null
                nullable: true
                type: string
              tokenSecretName:
                description: The Secret whose key token a client must send.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: SparkConnect
        type: object
        x-kubernetes-validations:
        - message: >-
            metadata.name must start with a letter, and have no dot and at most 56
            characters, since it names a Service
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]{0,55}$')
    served: true
    storage: true
    subresources:
      status: {}
