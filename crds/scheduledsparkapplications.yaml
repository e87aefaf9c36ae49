# Generated from the Rust types by `bobbin crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: scheduledsparkapplications.bobbin.dev
spec:
  group: bobbin.dev
  names:
    categories:
    - bobbin
    kind: ScheduledSparkApplication
    plural: scheduledsparkapplications
    shortNames:
    - bsched
    singular: scheduledsparkapplication
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .spec.timeZone
      name: Time Zone
      type: string
    - jsonPath: .spec.suspend
      name: Suspend
      type: boolean
    - jsonPath: .status.lastRun
      name: Last Run
      type: date
    - jsonPath: .status.nextRun
      name: Next Run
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
          Creates a SparkApplication at set times. Each is named NAME-SECONDS, by the
          Unix time at which it was due.
        properties:
          spec:
            description: When to run which job.
            properties:
              concurrencyPolicy:
                description: |-
                  What happens when a run is due and an earlier one has not ended. Allow, the default, starts it.
                  Forbid skips it. Replace deletes the earlier one.
                enum:
                - Allow
                - Forbid
                - Replace
                - null
                nullable: true
                type: string
              failedRunHistoryLimit:
                description: How many failed runs to keep. The default is 1.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                nullable: true
                type: integer
              schedule:
                description: >-
                  Five fields of cron, such as 30 2 * * MON-FRI; a name such as @daily; or @every
                  90m.
                maxLength: 256
                type: string
              successfulRunHistoryLimit:
                description: How many completed runs to keep. The default is 1.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                nullable: true
                type: integer
              suspend:
                description: >-
                  Set true to start no more runs. Those that fall due meanwhile are not made up
                  for.
                nullable: true
                type: boolean
              template:
                description: The spec of each run.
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
              timeZone:
                description: The zone of its times, such as Europe/Berlin. The default, and Local, is UTC.
                maxLength: 64
                nullable: true
                type: string
            required:
            - schedule
            - template
            type: object
          status:
            description: The last run and the next.
            nullable: true
            properties:
              lastRun:
                description: When the last run that started was due.
                format: date-time
                nullable: true
                type: string
              lastRunName:
                description: Its SparkApplication.
                nullable: true
                type: string
              nextRun:
                description: When the next is due. Absent while it is suspended.
                format: date-time
                nullable: true
                type: string
              observedSchedule:
                description: The schedule and time zone that nextRun follows from.
                nullable: true
                type: string
              pastFailedRunNames:
                description: The same for failed runs.
                items:
                  type: string
                type: array
              pastSuccessfulRunNames:
                description: The completed runs that are kept, the latest first. At most 100 are named.
                items:
                  type: string
                type: array
              reason:
                description: What is wrong with the spec, or why the last run that was due has not started.
                nullable: true
                type: string
              scheduleState:
                description: Scheduled, or FailedValidation.
                enum:
                - Scheduled
                - FailedValidation
                - null
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: ScheduledSparkApplication
        type: object
        x-kubernetes-validations:
        - message: metadata.name is longer than 52 characters; shorten it, since each run adds 11
          rule: size(self.metadata.name) <= 52
        - message: >-
            spec.template.mainApplicationFile is required, unless mainClass names a class
            in the image
          rule: has(self.spec.template.mainApplicationFile) || has(self.spec.template.mainClass)
    served: true
    storage: true
    subresources:
      status: {}
