apiVersion: v1
kind: Namespace
metadata:
  name: sexton
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
    sexton.dev/keep: "true"
