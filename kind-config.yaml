# Three workers in the two partitions of examples/partitions.yaml.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
  - role: worker
    labels: {pool: batch}
  - role: worker
    labels: {pool: batch}
  - role: worker
    labels: {pool: adhoc}
