apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: finished-jobs
spec:
  description: Deletes Jobs, and so their pods, some time after they completed or failed.
  params:
    namespaces: ['*']
    excludeNamespaces: [openshift, 'openshift-*', 'cattle-*', 'vmware-system-*']
    archive: false
    succeededAge: 1d
    failedAge: 7d  # longer, since somebody may want the logs
  require:
    - that: duration(params.succeededAge) >= duration('0') && duration(params.failedAge) >= duration('0')
      message: succeededAge and failedAge must be durations, and not negative
  target:
    resources: [jobs.batch]
    namespaces: ${params.namespaces}
    excludeNamespaces: ${params.excludeNamespaces}
  triggers:
    schedule: "*/15 * * * *"
    onStart: true

  variables:
    # A failed Job has no completionTime, so both outcomes are aged from their condition.
    since(outcome): timestamp(condition(object, outcome).value().lastTransitionTime)

  rules:
    - name: succeeded
      when: isTrue(object, 'Complete')
      due: since('Complete') + duration(params.succeededAge)
      unless: &holds
        # Its author has told a deploy tool never to delete it.
        - reason: never-delete
          when: markedNeverDelete(object)
        # A CronJob keeps its own history, and an operator may run a missing Job again.
        - reason: owned
          when: owned(object)
        # It would come back, and run again.
        - reason: gitops
          when: gitOpsManaged(object)
        # The next deploy would create it again, and so repeat a migration or a seed. A hook runs each time anyway.
        - reason: deployed
          when: wouldRunAgain(object)
        # Its author has said how long it stays, and Kubernetes sees to that.
        - reason: own-ttl
          when: has(object.spec.ttlSecondsAfterFinished)
      action: &delete
        delete:
          archive: ${params.archive}

    - name: failed
      when: isTrue(object, 'Failed')
      due: since('Failed') + duration(params.failedAge)
      unless: *holds
      action: *delete
