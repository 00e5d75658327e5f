# Try it: kubectl label configmap NAME examples.sexton.dev/inspect=true
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: create-job
spec:
  description: Runs a batch Job once for each ConfigMap that asks for it.
  target:
    resources: [configmaps]
    labelSelector:
      matchLabels: {examples.sexton.dev/inspect: "true"}
  triggers:
    watch: true
  rules:
    - name: inspect
      when: "true"
      action:
        createJob:
          maxRunning: 2
          env:
            DATA: object.?data.orValue({})
          template:
            spec:
              ttlSecondsAfterFinished: 3600
              template:
                spec:
                  restartPolicy: Never
                  containers:
                    - name: inspect
                      image: busybox:1.37
                      command: [sh, -c, 'printf "%s holds %s\n" "$SEXTON_NAME" "$DATA"']
