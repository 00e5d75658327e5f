# Try it: kubectl annotate --overwrite deployment NAME examples.sexton.dev/smoke-test=v1
# The annotation examples.sexton.dev/smoke-test-result then says "v1: running", and later "v1: succeeded" or "v1: failed".
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: container-per-deployment
spec:
  description: Runs a container for each new value of an annotation on a Deployment, and writes the result back.
  target:
    resources: [deployments.apps]
    metadataOnly: true
  triggers:
    watch: true
  variables:
    request: annotation(object, 'examples.sexton.dev/smoke-test')
    result: "request + ': ' + outcome('test')"
  rules:
    # This rule is first, because `test` ends the decision once its Job exists.
    - name: record
      when: outcome('test') != '' && annotation(object, 'examples.sexton.dev/smoke-test-result') != result
      action:
        annotate:
          set: {examples.sexton.dev/smoke-test-result: result}
    - name: test
      when: request != ''
      again: request  # only this annotation counts, so writing the result starts no new container
      action:
        createJob:
          env:
            REQUEST: request
          template:
            spec:
              backoffLimit: 0
              ttlSecondsAfterFinished: 604800
              template:
                spec:
                  restartPolicy: Never
                  containers:
                    - name: test
                      image: busybox:1.37
                      command: [sh, -c, 'printf "testing %s for %s\n" "$SEXTON_NAME" "$REQUEST"']  # put your own test here
