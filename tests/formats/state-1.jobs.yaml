# The jobs that left state-1.yaml. Never edit this file: the state holds their fingerprints.
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: timed}
spec:
  target: {resources: [configmaps], labelSelector: {matchLabels: {state-1: timed}}}
  triggers: {watch: true}
  rules: [{name: old, when: "true", for: 1h, action: {delete: {}}}]
---
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: marked}
spec:
  target: {resources: [configmaps], labelSelector: {matchLabels: {state-1: marked}}}
  triggers: {watch: true}
  rules: [{name: warn, when: "true", action: {report: {event: true}}}]
---
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: capped}
spec:
  target: {resources: [configmaps], labelSelector: {matchLabels: {state-1: capped}}}
  triggers: {watch: true}
  rules: [{name: once, when: "true", maxActions: {count: 1, per: 876000h}, action: {delete: {}}}]
---
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: paused}
spec:
  target: {resources: [configmaps], labelSelector: {matchLabels: {state-1: paused}}}
  triggers: {watch: true}
  rules: [{name: all, when: "true", action: {delete: {}}}]
