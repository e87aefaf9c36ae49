# Generated from the Rust types by `bobbin crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.bobbin.dev
spec:
  group: bobbin.dev
  names:
    categories:
    - bobbin
    kind: Queue
    plural: queues
    shortNames:
    - bq
    singular: queue
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.capacity
      name: Capacity
      type: string
    - jsonPath: .spec.maximumCapacity
      name: Maximum
      type: string
    - jsonPath: .status.memory.guaranteed
      name: Guaranteed
      type: string
    - jsonPath: .status.memory.used
      name: Used
      type: string
    - jsonPath: .status.memory.pending
      name: Pending
      type: string
    - jsonPath: .status.activeApplications
      name: Active
      type: integer
    - jsonPath: .status.waitingApplications
      name: Waiting
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Warning")].reason
      name: Warning
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A queue, as in YARN's CapacityScheduler. Its name is its path, such as
          root.etl.daily, and so names its parent. Jobs run in leaves. Declaring root is optional.
        properties:
          spec:
            description: A share of the cluster, and the rules for the jobs that use it.
            properties:
              aliases:
                description: >-
                  Other spellings of the last part of the queue's name, such as A_Team. Jobs may
                  use them too.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 16
                type: array
              capacity:
                description: |-
                  The guarantee on the default partition: a percentage of the parent's (50%), a weight among
                  siblings (3w), or a list by resource (memory=100Gi,cpu=40), each part in any of the three
                  forms. Resources that a list leaves out follow memory. Unset, the queue only borrows.
                maxLength: 256
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: >-
                    capacity must be a percentage up to 100% (50%), a weight up to 10000 (3w), or a
                    list that includes memory with a unit (memory=100Gi,cpu=40)
                  rule: >-
                    self.matches('^ *((100([.]0+)?|[0-9]{1,2}([.][0-9]+)?)
                    *%|(10000|[0-9]{1,4}([.][0-9]+)?) *w|((memory *=
                    *(0|[0-9]*[.]?[0-9]+([KMGTP]i|[MGTP])|(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?) *%|(10000|[0-9]{1,4}([.][0-9]+)?)
                    *w)|(cpu|ephemeral-storage|hugepages-[A-Za-z0-9]+|[a-z0-9.-]+/[A-Za-z0-9._-]+) *=
                    *([0-9]*[.]?[0-9]+([KMGTP]i|[mkMGTP])?|(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?)
                    *%|(10000|[0-9]{1,4}([.][0-9]+)?) *w)) *(, *|$))+) *$') && (!self.contains('=') || self.contains('memory'))
              cluster:
                description: Settings for the whole cluster, which YARN kept in yarn-site.xml. Root only.
                nullable: true
                properties:
                  maximumAllocation:
                    description: |-
                      The most that one pod may request, by resource. More is refused, never shrunk. The default
                      is the largest node.
                    nullable: true
                    properties:
                      cpu:
                        description: Cores, such as 4 or 500m.
                        nullable: true
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: cpu must be a number of cores, such as 4 or 500m
                          rule: "type(self) == string ? self.matches('^[0-9]*[.]?[0-9]+m?$') : self >= 0"
                      memory:
                        description: Memory, such as 512Mi or 4Gi.
                        nullable: true
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: memory needs a Kubernetes unit, such as 512Mi or 4Gi
                          rule: type(self) == string && self.matches('^[0-9]*[.]?[0-9]+([KMGTP]i|[kMGTP])$')
                      vcores:
                        description: "Refused: write cpu."
                        nullable: true
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: vcores is named cpu here
                          rule: "false"
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  minimumAllocation:
                    description: |-
                      The step to which requests are rounded up before queue and user are charged, for memory and
                      cpu. The default is 1Gi of memory; cpu is rounded only if it is set.
                    nullable: true
                    properties:
                      cpu:
                        description: Cores, such as 4 or 500m.
                        nullable: true
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: cpu must be a number of cores, such as 4 or 500m
                          rule: "type(self) == string ? self.matches('^[0-9]*[.]?[0-9]+m?$') : self >= 0"
                      memory:
                        description: Memory, such as 512Mi or 4Gi.
                        nullable: true
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: memory needs a Kubernetes unit, such as 512Mi or 4Gi
                          rule: type(self) == string && self.matches('^[0-9]*[.]?[0-9]+([KMGTP]i|[kMGTP])$')
                      vcores:
                        description: "Refused: write cpu."
                        nullable: true
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: vcores is named cpu here
                          rule: "false"
                    type: object
                  resourceCalculator:
                    description: |-
                      What quotas count. Dominant, the default: every resource, compared by the largest share.
                      Memory: memory alone. A node must have room for every resource under both.
                    enum:
                    - Dominant
                    - Memory
                    - null
                    nullable: true
                    type: string
                type: object
              defaultDriverPartition:
                description: The NodePartition for drivers that name none, ahead of defaultPartition.
                nullable: true
                type: string
              defaultPartition:
                description: The NodePartition for jobs that name none. Children that may use it inherit it.
                nullable: true
                type: string
              maxParallelApps:
                description: |-
                  How many applications may run at once in this queue and those below it. The rest wait,
                  oldest first. The default is no limit.
                format: int32
                nullable: true
                type: integer
                x-kubernetes-validations:
                - message: maxParallelApps must be 0 or more; remove it for no limit
                  rule: self >= 0
              maximumApplications:
                description: >-
                  How many applications the leaf takes, running or waiting. More are refused. The
                  default is 10000.
                format: int32
                nullable: true
                type: integer
                x-kubernetes-validations:
                - message: maximumApplications must be 0 or more
                  rule: self >= 0
              maximumCapacity:
                description: |-
                  The most that the queue may hold of the default partition: a percentage of the parent's
                  maximum (80%), or a list by resource (memory=200Gi,cpu=80). The default is 100%.
                maxLength: 256
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: >-
                    maximumCapacity must be a percentage up to 100% (80%), or a list of resources
                    (memory=200Gi,cpu=80); a weight can't be a maximum
                  rule: >-
                    self.matches('^ *((100([.]0+)?|[0-9]{1,2}([.][0-9]+)?) *%|((memory *=
                    *(0|[0-9]*[.]?[0-9]+([KMGTP]i|[MGTP])|(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?)
                    *%)|(cpu|ephemeral-storage|hugepages-[A-Za-z0-9]+|[a-z0-9.-]+/[A-Za-z0-9._-]+) *=
                    *([0-9]*[.]?[0-9]+([KMGTP]i|[mkMGTP])?|(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?) *%)) *(, *|$))+)
                    *$')
              maximumDriverShare:
                description: |-
                  The part of the queue that drivers may take, YARN's maximum-am-resource-percent. It bounds
                  how many applications run at once; the first always starts. The default is 10%.
                maxLength: 256
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: maximumDriverShare must be a percentage up to 100%; YARN's 0.1 is 10%
                  rule: self.matches('^ *(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?) *% *$')
              minimumUserLimitPercent:
                description: |-
                  Competing users share the queue equally, but each may have at least this percentage. At 25,
                  up to four share it. The default, 100, serves the first user in full.
                format: double
                nullable: true
                type: number
                x-kubernetes-validations:
                - message: minimumUserLimitPercent must be a number from 0 to 100
                  rule: self >= 0.0 && self <= 100.0
              orderingPolicy:
                description: |-
                  Which of a leaf's applications is served first. Fifo, the default: the oldest. Fair: the
                  one that holds the least memory.
                enum:
                - Fifo
                - Fair
                - null
                nullable: true
                type: string
              partitions:
                additionalProperties:
                  description: A queue's share of one NodePartition.
                  properties:
                    capacity:
                      description: >-
                        The guarantee there, in the forms of spec.capacity. Unset, the queue only
                        borrows.
                      maxLength: 256
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          capacity must be a percentage up to 100% (50%), a weight up to 10000 (3w), or a
                          list that includes memory with a unit (memory=100Gi,cpu=40)
                        rule: >-
                          self.matches('^ *((100([.]0+)?|[0-9]{1,2}([.][0-9]+)?)
                          *%|(10000|[0-9]{1,4}([.][0-9]+)?) *w|((memory *=
                          *(0|[0-9]*[.]?[0-9]+([KMGTP]i|[MGTP])|(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?) *%|(10000|[0-9]{1,4}([.][0-9]+)?)
                          *w)|(cpu|ephemeral-storage|hugepages-[A-Za-z0-9]+|[a-z0-9.-]+/[A-Za-z0-9._-]+) *=
                          *([0-9]*[.]?[0-9]+([KMGTP]i|[mkMGTP])?|(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?)
                          *%|(10000|[0-9]{1,4}([.][0-9]+)?) *w)) *(, *|$))+) *$') && (!self.contains('=') || self.contains('memory'))
                    maximumCapacity:
                      description: The most that the queue may hold there, in the forms of spec.maximumCapacity.
                      maxLength: 256
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          maximumCapacity must be a percentage up to 100% (80%), or a list of resources
                          (memory=200Gi,cpu=80); a weight can't be a maximum
                        rule: >-
                          self.matches('^ *((100([.]0+)?|[0-9]{1,2}([.][0-9]+)?) *%|((memory *=
                          *(0|[0-9]*[.]?[0-9]+([KMGTP]i|[MGTP])|(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?)
                          *%)|(cpu|ephemeral-storage|hugepages-[A-Za-z0-9]+|[a-z0-9.-]+/[A-Za-z0-9._-]+) *=
                          *([0-9]*[.]?[0-9]+([KMGTP]i|[mkMGTP])?|(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?) *%)) *(, *|$))+)
                          *$')
                    maximumDriverShare:
                      description: >-
                        The part of the guarantee there that drivers may take. The default is
                        spec.maximumDriverShare.
                      maxLength: 256
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: maximumDriverShare must be a percentage up to 100%; YARN's 0.1 is 10%
                        rule: self.matches('^ *(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?) *% *$')
                  type: object
                description: |-
                  The NodePartitions that the queue may use besides the default one, by name or "*" for all.
                  An entry grants access, with or without a capacity. Unset, the parent's access applies.
                maxProperties: 64
                nullable: true
                type: object
                x-kubernetes-validations:
                - message: partitions can't list default; set spec.capacity and spec.maximumCapacity for it
                  rule: "!('default' in self)"
              sparkDefaults:
                additionalProperties:
                  type: string
                description: |-
                  Spark properties for the SparkApplications of this queue and those below it, like
                  spark-defaults.conf. A nearer queue's, and the job's own, win.
                type: object
              sparkOverrides:
                additionalProperties:
                  type: string
                description: Spark properties that beat the job's own. An ancestor's beat these.
                type: object
              userLimitFactor:
                description: |-
                  The most that one user may hold, as a multiple of the queue's guarantee. Unset or -1, a
                  user may grow to the queue's maximum. YARN's default is 1.
                format: double
                nullable: true
                type: number
                x-kubernetes-validations:
                - message: userLimitFactor must be above 0, or -1 for no ceiling
                  rule: self > 0.0 || self == -1.0
            type: object
          status:
            description: >-
              The queue's accounts, which include those of the queues below it. They may lag
              by a second.
            nullable: true
            properties:
              activeApplications:
                description: Applications that may be given nodes.
                format: int64
                nullable: true
                type: integer
              conditions:
                description: |-
                  Ready says whether the queue is in use. Warning is present while its settings, or its
                  siblings' together, are probably not what was meant.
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
              memory:
                description: Memory over all partitions.
                nullable: true
                properties:
                  guaranteed:
                    description: The sum of the guarantees.
                    type: string
                  pending:
                    description: The sum of what is pending.
                    type: string
                  used:
                    description: The sum of what is used.
                    type: string
                required:
                - guaranteed
                - pending
                - used
                type: object
              partitions:
                additionalProperties:
                  description: Each is a map from resource name to quantity.
                  properties:
                    guaranteed:
                      additionalProperties:
                        type: string
                      description: What the queue's capacity comes to on the nodes that there are now.
                      type: object
                    maximum:
                      additionalProperties:
                        type: string
                      description: What its maximumCapacity comes to.
                      type: object
                    pending:
                      additionalProperties:
                        type: string
                      description: >-
                        The charges of its waiting pods. Spark creates these in batches, so demand may
                        be higher.
                      type: object
                    used:
                      additionalProperties:
                        type: string
                      description: "The charges of its bound pods: their requests, rounded up to the minimum allocation."
                      type: object
                  required:
                  - guaranteed
                  - maximum
                  - pending
                  - used
                  type: object
                description: By the name of each partition that the queue may use or does.
                type: object
              waitingApplications:
                description: Applications that maxParallelApps or a driver limit holds.
                format: int64
                nullable: true
                type: integer
            type: object
        title: Queue
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be the queue's path from root, such as root.etl
          rule: self.metadata.name == 'root' || self.metadata.name.startsWith('root.')
        - message: spec.cluster belongs to the Queue named root; move it there
          rule: self.metadata.name == 'root' || !has(self.spec) || !has(self.spec.cluster)
        - message: root always has 100%; set spec.capacity and spec.maximumCapacity on its children
          rule: >-
            self.metadata.name != 'root' || !has(self.spec) || ((!has(self.spec.capacity)
            || self.spec.capacity == '100%') && (!has(self.spec.maximumCapacity) ||
            self.spec.maximumCapacity == '100%'))
    served: true
    storage: true
    subresources:
      status: {}
