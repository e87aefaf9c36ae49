apiVersion: v2
name: bobbin
description: YARN's capacity scheduling and shuffle service for Spark on Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy is stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [spark, yarn, scheduler, queues]
