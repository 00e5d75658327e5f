apiVersion: v2
name: sexton
description: An event-driven job runner for Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [cleanup, controller, cel]
