# Try it on a ConfigMap that may go: kubectl label configmap NAME examples.sexton.dev/archive-then-delete=true
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: archive-then-delete
spec:
  description: Runs a Job for a ConfigMap, and deletes the ConfigMap only when that Job has succeeded.
  target:
    resources: [configmaps]
    labelSelector:
      matchLabels: {examples.sexton.dev/archive-then-delete: "true"}
  triggers:
    watch: true
  rules:
    - name: archive
      when: "true"
      action:
        createJob:
          env:
            DATA: object.?data.orValue({})
          template:
            spec:
              ttlSecondsAfterFinished: 86400
              template:
                spec:
                  restartPolicy: Never
                  containers:
                    - name: archive
                      image: busybox:1.37
                      command: [sh, -c, 'printf "%s\n" "$DATA"']  # put your own archiver here
    - name: archived
      when: "true"
      after: {rule: archive}
      action:
        delete: {}
