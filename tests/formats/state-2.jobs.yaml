# The jobs that left state-2.yaml. Never edit this file: the state holds their fingerprints.
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: timed}
spec:
  target: {resources: [configmaps], labelSelector: {matchLabels: {state-2: timed}}}
  triggers: {watch: true}
  rules: [{name: old, when: "true", for: 1h, action: {delete: {}}}]
---
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: spawner}
spec:
  target: {resources: [configmaps], labelSelector: {matchLabels: {state-2: spawner}}}
  triggers: {watch: true}
  rules:
    - name: spawn
      when: "true"
      action:
        createJob:
          template: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}}
---
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: capped}
spec:
  target: {resources: [configmaps], labelSelector: {matchLabels: {state-2: capped}}}
  triggers: {watch: true}
  rules: [{name: once, when: "true", maxActions: {count: 1, per: 876000h}, action: {delete: {}}}]
---
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: daily}
spec:
  target: {resources: [configmaps], labelSelector: {matchLabels: {state-2: daily}}}
  triggers: {schedule: "0 0 * * *"}
  rules: [{name: all, when: "true", action: {delete: {}}}]
---
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: paused}
spec:
  target: {resources: [configmaps], labelSelector: {matchLabels: {state-2: paused}}}
  triggers: {watch: true}
  rules: [{name: all, when: "true", action: {delete: {}}}]
