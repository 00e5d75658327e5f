apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: nightly-container}
spec:
  description: Runs a container every night. To run it now, use `sexton trigger nightly-container --wait`.
  triggers: {schedule: "0 2 * * *", timeZone: Europe/Berlin}
  rules:
    - name: backup
      action:
        createJob:
          namespace: default
          template:
            spec:
              template:
                spec:
                  restartPolicy: Never
                  containers:
                    - name: backup
                      image: busybox:1.37
                      command: [sh, -c, 'printf "backup for %s\n" "$SEXTON_SLOT"']  # put your own task here
